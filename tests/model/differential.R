# R's answers to the cases of differential.py, which runs this script.
suppressMessages({ library(splines); library(sandwich) })
files <- commandArgs(TRUE)
control <- glm.control(epsilon = 1e-13, maxit = 300)

family_of <- function(case, theta = case$theta) {
  link <- make.link(case$link)
  switch(case$family,
    gamma = Gamma(link), inverse_gaussian = inverse.gaussian(link),
    negative_binomial = MASS::negative.binomial(theta, link),
    tweedie = statmod::tweedie(case$power, 0), get(case$family)(link))
}

answer <- function(case) {
  d <- as.data.frame(lapply(case$data, function(v) sapply(v, function(x) if (is.null(x)) NA else x)))
  d$row <- seq_len(nrow(d))
  if (!is.null(case$where)) d <- d[which(eval(str2lang(case$where), d)), ]
  if (!is.null(case$repeats)) d <- d[rep(seq_len(nrow(d)), d$k), ]
  rownames(d) <- NULL
  d$prior <- if (is.null(case$weights)) 1 else d$w
  d$total <- 1
  formula <- case$formula
  if (!is.null(case$exposure)) {
    if (case$family %in% c("gaussian", "gamma", "inverse_gaussian", "tweedie")) {
      d <- transform(d, y = y / e, prior = prior * e, total = e)
    } else formula <- paste(formula, "+ offset(log(e))")
  }
  formula <- as.formula(formula)
  is_lm <- case$family == "lm"
  estimated <- case$family == "negative_binomial" && is.null(case$theta)
  if (is_lm) {
    m <- lm(formula, d, weights = prior)
  } else if (estimated) {
    m <- do.call(MASS::glm.nb, list(formula, d, weights = d$prior, link = case$link, control = glm.control(1e-11, 100)))
  } else {
    # R's rule for aliasing tightens with epsilon, so it is applied at the default and the fit is then polished.
    m <- glm(formula, family_of(case), d, weights = prior)
  }
  kept <- !is.na(coef(m))
  if (!is_lm) {
    x <- model.matrix(m)[, kept, drop = FALSE]
    y <- model.response(model.frame(m))
    shift <- if (is.null(m$offset)) rep(0, nrow(x)) else m$offset
    prior <- model.weights(model.frame(m))
    family <- family_of(case, if (estimated) m$theta else case$theta)
    fine <- m
    # R takes its errors from the weights of the step before the last, so it goes round again from its own answer.
    for (again in 1:4) {
      fine <- glm(y ~ 0 + x, family, weights = prior, offset = shift, start = na.omit(coef(fine)), control = control)
    }
    if (!fine$converged || fine$boundary) stop("no interior optimum")
  } else fine <- m
  fixed <- case$family %in% c("binomial", "poisson", "negative_binomial")
  s <- if (fixed) summary(fine, dispersion = 1) else summary(fine)
  dispersion <- if (is_lm) s$sigma^2 else s$dispersion
  spread <- function(values) replace(rep(NA, length(kept)), kept, values)
  used <- d[rownames(model.frame(m)), ]
  shown <- which(!duplicated(used$row))[1:6]
  scaled <- if (is_lm) predict(m, se.fit = TRUE) else predict(fine, type = "response", se.fit = TRUE, dispersion = dispersion)
  runaway <- !is_lm & diag(s$cov.unscaled) * (if (is_lm) 0 else mean(fine$weights)) > 1e4
  out <- list(
    names = names(coef(m)), runaway = spread(runaway) %in% TRUE,
    coef = spread(s$coefficients[, 1]), se = spread(s$coefficients[, 2]), p_value = spread(s$coefficients[, 4]),
    deviance = deviance(fine), dispersion = dispersion, nobs = nobs(m), df_residual = df.residual(m),
    fitted = (fitted(fine) * used$total)[shown], predicted = (fitted(fine) * used$total)[shown],
    link = predict(fine)[shown], std_error = (scaled$se.fit * used$total)[shown],
    response = (residuals(fine, "response") * used$total)[shown], pearson = residuals(fine, "pearson")[shown],
    working = residuals(fine, "working")[shown], deviance_residuals = residuals(fine, "deviance")[shown],
    clustered = spread(diag(vcovCL(fine, used$cluster))), clustered_HC1 = spread(diag(vcovCL(fine, used$cluster, type = "HC1"))))
  for (kind in c("HC0", "HC1", "HC2", "HC3")) out[[kind]] <- spread(diag(vcovHC(fine, kind)))
  if (!is_lm) {
    intercept <- attr(terms(m), "intercept")
    null <- if (intercept) y ~ 1 else y ~ 0
    # With no intercept, the null model's means may be outside the family's range.
    if (intercept || case$link %in% c("log", "logit", "probit", "cloglog")) {
      start <- if (intercept) family$linkfun(mean(fitted(fine))) - max(shift)
      out$null_deviance <- deviance(glm(null, family, weights = prior, offset = shift, start = start, control = control))
    }
  }
  if (!grepl("quasi|tweedie", case$family)) {
    likely <- if (estimated) m else fine
    out[c("loglik", "aic", "bic")] <- list(c(logLik(likely)), AIC(likely), BIC(likely))
  }
  if (estimated) out$theta <- m$theta
  if (is_lm) {
    # Before R 4.3, summary() counted an offset as explained variation.
    if (is.null(m$offset)) out[c("r_squared", "adj_r_squared", "f_statistic")] <- list(s$r.squared, s$adj.r.squared, s$fstatistic[[1]])
    out$sigma <- s$sigma
    out$lower <- predict(m, interval = "confidence")[shown, "lwr"]
    out$upper_new <- predict(m, interval = "prediction", weights = used$prior)[shown, "upr"]
  }
  lapply(out, unname)
}

attempt <- function(case) tryCatch(suppressWarnings(answer(case)), error = function(e) list(failed = conditionMessage(e)))
jsonlite::write_json(lapply(jsonlite::read_json(files[1]), attempt), files[2], auto_unbox = TRUE, digits = I(9), na = "null")
