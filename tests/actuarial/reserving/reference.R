# Writes reference.json: a simulated triangle, and its reserves from R's glm. Run from this folder with Rscript.
set.seed(5)
d <- expand.grid(origin = 2011:2019, development = 1:7)
d$paid <- round(rgamma(nrow(d), 4000 * 1.05^(d$origin - 2011) * dgamma(d$development, 2.2, 0.9) / 12, 1 / 12), 2)
past <- d$origin + d$development <= 2020
m <- glm(paid ~ factor(origin) + factor(development), quasipoisson, d[past, ], control = list(epsilon = 1e-13))
x <- model.matrix(~ factor(origin) + factor(development), d)
mu <- predict(m, d, type = "response")
dispersion <- summary(m)$dispersion
error <- function(future) sqrt(dispersion * sum(future) + drop(t(future) %*% x %*% vcov(m) %*% t(x) %*% future))
answers <- function(tail) {
  future <- mu * ((!past) + tail - 1)
  list(total = sum(future), prediction_error = error(future), reserves = tapply(future, d$origin, sum),
       errors = sapply(2011:2019, function(year) error(future * (d$origin == year))))
}
result <- list(data = d[past, ], dispersion = dispersion, residuals = residuals(m, "pearson"),
               plain = answers(1), tail = answers(1.04))
jsonlite::write_json(result, "reference.json", dataframe = "columns", auto_unbox = TRUE, digits = I(12))
