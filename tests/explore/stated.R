# Writes stated.json: R's answers for stated distributions, stated breaks and stated coefficients.
# The data is that of reference.json. Run from this folder with Rscript.
d <- as.data.frame(jsonlite::read_json("reference.json", simplifyVector = TRUE)$data)
p <- c(0.001, 0.5, 0.999)
line <- lm(a ~ b + lawyer, d)
counts <- glm(count ~ b, poisson, d, control = list(epsilon = 1e-14))
against <- function(formula, errors, cdf, quantile) {
  t <- (coef(formula)[["b"]] - 0.5) / errors[["b"]]
  list(statistic = t, less = cdf(t), greater = 1 - cdf(t), lower = coef(formula)[["b"]] - quantile(0.9) * errors[["b"]])
}
student <- function(errors) against(line, errors, function(t) pt(t, 77), function(p) qt(p, 77))
breaks <- c(0, 500.5, 1000.5, 5000.5, 1e6)
answers <- list(
  laws = list(
    poisson = c(qpois(p, 5), dpois(3, 5)), negative_binomial = c(qnbinom(p, 2, mu = 10), dnbinom(3, 2, mu = 10)),
    normal = c(qnorm(p, -1, 2), dnorm(3, -1, 2)), gamma = c(qgamma(p, 5, 3), dgamma(3, 5, 3))
  ),
  density = hist(d$loss, breaks, plot = FALSE)$density,
  lm = student(sqrt(diag(vcov(line)))), robust = student(sqrt(diag(sandwich::vcovHC(line)))),
  glm = against(counts, sqrt(diag(vcov(counts))), pnorm, qnorm)
)
jsonlite::write_json(answers, "stated.json", digits = 12, auto_unbox = TRUE)
