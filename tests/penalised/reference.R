# Writes reference.json: simulated data, and mgcv's and glmnet's answers on it. Run from this folder with Rscript.
suppressMessages({ library(mgcv); library(glmnet) })
set.seed(31)
n <- 300
d <- data.frame(
  x = round(runif(n, 0, 10), 2), z = round(rnorm(n), 2), sex = factor(sample(c("f", "m"), n, TRUE)),
  zone = factor(sample(sprintf("z%02d", 1:12), n, TRUE)), years = round(runif(n, 0.5, 3), 2), w = sample(1:4, n, TRUE)
)
eta <- with(d, 0.6 * sin(x * ifelse(sex == "m", 0.9, 0.6)) + 0.3 * z + rnorm(12, sd = 0.35)[zone])
d$y <- round(2 + eta + rnorm(n, sd = 0.5 / sqrt(d$w)), 3)
d$claims <- rpois(n, d$years * exp(0.3 + eta))
d$events <- rbinom(n, d$w, plogis(eta))
d$cost <- round(rgamma(n, 4, 4 / exp(4 + eta)), 1)

tight <- gam.control(epsilon = 1e-11, newton = list(conv.tol = 1e-11))
new <- d[1:15, ]
answers <- function(m) {
  p <- predict(m, new, se.fit = TRUE)
  list(link = p$fit, error = p$se.fit, edf = sum(m$edf), deviance = m$deviance, z = summary(m)$p.table["z", 1:2],
       sd = sqrt(m$sig2 / tail(m$sp, 1)))
}
fit <- function(left, family, curve = "s(x, bs = 'ps', k = 10)") {
  answers(gam(as.formula(paste(left, "~ z +", curve, "+ s(zone, bs = 're')")), family, d, method = "REML", control = tight))
}
shrunk <- list(
  gaussian = answers(gam(y ~ z + s(x, bs = "ps", k = 10) + s(zone, bs = "re"), gaussian, d, weights = w, method = "REML")),
  poisson = fit("claims", poisson, "offset(log(years)) + s(x, bs = 'ps', k = 10)"),
  binomial = fit("cbind(events, w - events)", binomial),
  gamma = fit("cost", Gamma("log")),
  by = fit("claims", poisson, "offset(log(years)) + sex + s(x, bs = 'ps', k = 10, by = sex)")
)

x <- model.matrix(~ x + z + sex + zone, d)[, -1]
net <- function(y, family, alpha, standardize = TRUE, ...) {
  m <- glmnet(x, y, family, alpha = alpha, lambda = 0.03, standardize = standardize, thresh = 1e-16, ...)
  as.vector(coef(m))
}
glmnet.control(epsnr = 1e-14, mxitnr = 200)
nets <- list(
  lasso = net(d$y, "gaussian", 1, weights = d$w),
  raw = net(d$y, gaussian(), 0.4, FALSE),
  poisson = net(d$claims, "poisson", 0.5, offset = log(d$years)),
  ridge = net(cbind(d$w - d$events, d$events), "binomial", 0),
  gamma = net(d$cost, Gamma("log"), 1)
)
first <- glmnet(x, d$claims, "poisson", offset = log(d$years))$lambda[1]

base <- glm(claims ~ z + sex + factor(w) + offset(log(years)), poisson, d, control = list(epsilon = 1e-12))
pairs <- c("z:sex", "z:factor(w)", "sex:factor(w)")
rao <- do.call(rbind, lapply(pairs, function(pair) anova(base, update(base, paste("~ . +", pair)), test = "Rao")[2, ]))
result <- list(data = d, shrunk = shrunk, nets = nets, first = first,
               rao = list(term = pairs, statistic = rao$Rao, adjusted = p.adjust(rao$`Pr(>Chi)`)))
jsonlite::write_json(result, "reference.json", dataframe = "columns", auto_unbox = TRUE, digits = I(10))
