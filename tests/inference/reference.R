# Writes reference.json: simulated data and R's answers on it. Run from this folder with Rscript.
suppressMessages({ library(MASS); library(lmtest); library(splines) })
set.seed(23)
n <- 160
d <- data.frame(
  area = sample(LETTERS[1:4], n, TRUE), sex = sample(c("f", "m"), n, TRUE), age = sample(20:70, n, TRUE),
  value = round(rlnorm(n), 2), noise = round(rnorm(n), 2), years = round(runif(n, 0.3, 2), 2), w = sample(1:4, n, TRUE)
)
eta <- with(d, 0.35 * (area == "B") - 0.4 * (area == "D") + 0.5 * (sex == "m") * (age - 45) / 20 + 0.3 * log(value))
d$y <- round(3 + eta + rnorm(n, sd = 0.5), 3)
d$claims <- rpois(n, d$years * exp(0.5 + eta))
d$spread <- rnbinom(n, size = 2, mu = d$years * exp(1 + eta))
d$events <- rbinom(n, d$w, plogis(eta - 0.3))
d$cost <- round(rgamma(n, 2, 2 / exp(5 + eta)), 1)

tight <- glm.control(epsilon = 1e-13, maxit = 200)
right <- ~ area + sex * age + log(value) + noise
on <- function(left) update(right, paste(left, "~ ."))
models <- list(
  lm = lm(on("y"), d),
  weighted = lm(on("y"), d, weights = w),
  gaussian = glm(on("y"), gaussian("log"), d, control = tight),
  poisson = glm(on("claims"), poisson, d, offset = log(years), control = tight),
  quasipoisson = glm(on("spread"), quasipoisson, d, offset = log(years), control = tight),
  binomial = glm(on("cbind(events, w - events)"), binomial, d, control = tight),
  probit = glm(on("claims > 1"), binomial("probit"), d, control = tight),
  gamma = glm(on("cost"), Gamma("log"), d, weights = w, control = tight)
)

# Where the deviance has risen by the bound, found by exact refits; MASS's confint() interpolates.
limits <- function(m) {
  if (!inherits(m, "glm")) return(confint(m))
  x <- model.matrix(m)
  se <- sqrt(diag(vcov(m)))
  t(sapply(seq_along(se), function(j) {
    excess <- function(b) {
      held <- glm.fit(x[, -j], m$y, m$prior.weights, start = coef(m)[-j] + vcov(m)[-j, j] / se[j]^2 * (b - coef(m)[j]),
                      offset = x[, j] * b + if (is.null(m$offset)) 0 else m$offset, family = m$family, control = tight)
      (held$deviance - m$deviance) / summary(m)$dispersion - qchisq(0.95, 1)
    }
    sapply(c(-3, 3), function(far) uniroot(excess, coef(m)[j] + c(0, far * se[j]), tol = 1e-12)$root)
  }))
}
answers <- function(m) {
  fixed <- family(m)$family %in% c("poisson", "binomial")
  test <- if (fixed) "Chisq" else "F"
  small <- update(m, . ~ . - area - noise)
  table <- function(t) c(list(term = rownames(t)), as.list(t))
  first <- 1:12
  list(
    anova = table(anova(m, test = test)), between = table(anova(small, m, test = test)),
    drop1 = table(drop1(m, test = test)), add1 = table(add1(small, ~ . + area + noise + I(age^2), test = test)),
    limits = limits(m), wald = waldtest(small, m, test = test)[2, 3:4],
    score = if (fixed) anova(small, m, test = "Rao")$Rao[2],
    lr = if (fixed || family(m)$family == "gaussian") lrtest(small, m)$Chisq[2],
    influence = list(leverage = hatvalues(m)[first], std_residual = rstandard(m)[first],
                     student_residual = rstudent(m)[first], cooks_distance = cooks.distance(m)[first]),
    gvif = suppressMessages(car::vif(m))[, 1], pearson = sum(residuals(m, "pearson")^2)
  )
}
selections <- function(m) {
  scope <- ~ (area + sex + age + log(value) + noise)^2
  empty <- update(m, . ~ 1)
  path <- function(s) list(moves = I(as.character(s$anova$Step)[-1]), aic = I(s$anova$AIC))
  list(
    forward = path(step(empty, scope, direction = "forward", trace = 0)),
    backward = path(step(m, direction = "backward", trace = 0)),
    both = path(step(m, scope, trace = 0)),
    bic = path(step(m, scope, k = log(n), trace = 0)),
    keep = path(step(m, list(lower = ~noise, upper = scope), trace = 0))
  )
}
test <- function(t) c(t$statistic, t$p.value)
few <- lm(y ~ area + age, d[1:40, ])
nb <- glm.nb(spread ~ area + sex * age + log(value) + offset(log(years)), d, control = glm.control(1e-11, 100))
result <- list(
  data = d, models = lapply(models, answers),
  steps = lapply(models[c("lm", "weighted", "gaussian", "poisson", "binomial", "probit")], selections),
  bp = test(bptest(models$lm)), reset = test(resettest(models$lm)), dw = test(dwtest(models$lm)),
  dw_exact = test(dwtest(few, alternative = "two.sided")), kappa = kappa(models$lm, exact = TRUE),
  bonferroni = car::outlierTest(lm(replace(y, 7, 9) ~ area + age, d))$bonf.p,
  nb_lr = anova(update(nb, . ~ . - area), nb)[2, "LR stat."], nb_drop1 = drop1(nb)$Deviance,
  leave_one_out = list(
    lm = boot::cv.glm(d, glm(y ~ area + age, data = d))$delta[1],
    poisson = boot::cv.glm(d, glm(claims ~ area + age + offset(log(years)), poisson, d),
                           function(y, mu) mean(poisson()$dev.resids(y, mu, 1)))$delta[1]
  )
)
jsonlite::write_json(result, "reference.json", dataframe = "columns", auto_unbox = TRUE, digits = I(11), na = "null")
