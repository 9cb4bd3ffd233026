"""Fitting, the fitted model, prediction and saving."""
