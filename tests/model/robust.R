# Writes robust.json, the answers of MASS and quantreg on simulated data. Run from this folder: Rscript robust.R
set.seed(1)
n <- 151
d <- data.frame(x = round(runif(n, 0, 4), 3), z = round(rnorm(n), 3), a = sample(c("p", "q", "r"), n, TRUE),
                w = round(runif(n, 0.3, 3), 2), k = sample(1:3, n, TRUE))
d$y <- round(1 + d$x + (d$a == "q") + (1 + d$x / 4) * rt(n, 2) + 15 * (runif(n) < 0.05), 4)
repeated <- d[rep(seq_len(n), d$k), ]

fits <- function(data, weights) {
  data$used <- weights
  formula <- y ~ x + z + a
  robust <- lapply(c(huber = "psi.huber", bisquare = "psi.bisquare"), function(psi) {
    fit <- MASS::rlm(formula, data, weights = used, psi = psi, acc = 1e-13, maxit = 500)
    list(coef = unname(coef(fit)), vcov = unname(vcov(fit)), sigma = fit$s)
  })
  quantile <- lapply(c("0.13" = 0.13, "0.47" = 0.47, "0.83" = 0.83), function(tau) {
    fit <- quantreg::rq(y ~ x + z + a, tau, data, weights = used)
    list(coef = unname(coef(fit)), vcov = summary(fit, se = "nid", covariance = TRUE)$cov,
         loss = sum(data$used * resid(fit) * (tau - (resid(fit) < 0))))
  })
  c(robust, quantile)
}
cases <- list(plain = fits(d, 1), weights = fits(d, d$w), repeats = fits(repeated, 1), both = fits(repeated, repeated$w))
jsonlite::write_json(list(data = as.list(d), cases = cases), "robust.json", auto_unbox = TRUE, digits = I(10))
