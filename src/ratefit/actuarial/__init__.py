"""From a model to an actuarial result: experience studies, rating plans and reserves."""
