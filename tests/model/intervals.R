# Writes intervals.json: simulated data and R's intervals on it. Run from this folder with Rscript.
set.seed(11)
simulate <- function(n, wide) data.frame(
  x = round(runif(n, 2 - wide, 2 + wide), 2), f = sample(c("a", "b"), n, TRUE), w = sample(1:5, n, TRUE),
  e = round(runif(n, 0.5, 2), 2)
)
d <- transform(simulate(30, 1), y = round(rgamma(30, 8, 8 / x), 3), n = rpois(30, 3 * e * x), s = rbinom(30, w, x / 4))
new <- simulate(4, 0.7)
linear <- function(kind, m, weights = 1) unname(predict(m, new, interval = kind, level = 0.9, weights = weights))
general <- function(formula, family) {
  p <- predict(glm(formula, family, d, control = list(epsilon = 1e-15, maxit = 99)), new, se.fit = TRUE)
  ends <- family$linkinv(p$fit + outer(p$se.fit, qnorm(c(0.05, 0.95))))
  unname(cbind(family$linkinv(p$fit), p$se.fit * abs(family$mu.eta(p$fit)), t(apply(ends, 1, sort))))
}
kinds <- c(confidence = "confidence", prediction = "prediction")
jsonlite::write_json(list(
  data = d, new = new,
  plain = lapply(kinds, linear, lm(y ~ x * f, d)),
  weighted = lapply(kinds, linear, lm(y ~ x * f, d, weights = w), new$w),
  poisson = general(n ~ x + f + offset(log(e)), poisson()), sqrt = general(n ~ x + f, quasipoisson("sqrt")),
  probit = general(cbind(s, w - s) ~ x + f, binomial("probit")), inverse = general(y ~ x + f, Gamma()),
  inverse_square = general(y ~ x + f, inverse.gaussian())
), "intervals.json", dataframe = "columns", digits = I(12))
