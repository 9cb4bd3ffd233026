"""Links, variances, deviances and likelihoods, as NumPy functions of arrays."""
