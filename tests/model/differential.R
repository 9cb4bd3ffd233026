# R's answers to the cases of differential.py, which runs this script.
#
# glm() stops early, can circle, and often finds no start. So its fit is carried on to the optimum by `settle`, and the
# answers are those of glm() started there. `plain` says how the call that a user would type compares with them.
suppressMessages({ library(splines); library(sandwich) })
folder <- commandArgs(TRUE)[1]
AMOUNTS <- c("gaussian", "gamma", "inverse_gaussian", "tweedie")
UNITLESS <- c("log", "logit", "probit", "cloglog")
LINK_POWERS <- c(log = 0, identity = 1, sqrt = 0.5, inverse = -1, "1/mu^2" = -2)
or_null <- function(value) tryCatch(value, error = function(e) NULL)

# R's links hold a mean at 2.2e-16 or more, which changes the likelihood of a row that is fitted below that.
unclamped <- function(family) {
  floored <- function(f) function(eta) pmax(f(eta), 1e-140)
  chance <- function(f) function(eta) pmin(floored(f)(eta), 1 - .Machine$double.eps)
  clamped_slope <- family$mu.eta
  slope <- function(f) function(eta) ifelse(eta < 0, floored(f)(eta), clamped_slope(eta))
  modifyList(family, switch(family$link,
    log = list(linkinv = floored(exp), mu.eta = floored(exp)),
    logit = list(linkinv = chance(plogis), mu.eta = slope(dlogis)),
    probit = list(linkinv = chance(pnorm), mu.eta = slope(dnorm)),
    cloglog = list(linkinv = chance(function(eta) -expm1(-exp(eta))), mu.eta = slope(function(eta) exp(eta - exp(eta)))),
    list()))
}

family_of <- function(case, theta = case$theta) unclamped(plain_family(case, theta))

plain_family <- function(case, theta = case$theta) {
  link <- make.link(case$link)
  switch(case$family,
    lm = gaussian(), gamma = Gamma(link), inverse_gaussian = inverse.gaussian(link),
    negative_binomial = if (is.finite(theta)) MASS::negative.binomial(theta, link) else poisson(link),
    tweedie = modifyList(statmod::tweedie(case$power, LINK_POWERS[[case$link]]), list(link = case$link)),
    get(case$family)(link))
}

# where=, repeats= and exposure=, as they are written in R.
prepare <- function(case) {
  d <- read.csv(file.path(folder, case$file), stringsAsFactors = TRUE, na.strings = "")
  d$flag <- d$flag == "true"
  d$row <- seq_len(nrow(d)) - 1
  d$prior <- if (is.null(case$weights)) 1 else d$w
  d$total <- 1
  formula <- case$formula
  if (!is.null(case$exposure)) {
    d$y[d$e %in% 0] <- NA
    if (case$family %in% AMOUNTS) d <- transform(d, y = y / e, prior = prior * e, total = e)
    else formula <- paste(formula, "+ offset(log(e))")
  }
  new <- d[d$row >= case$rows, ]
  d <- d[d$row < case$rows, ]
  if (!is.null(case$where)) d <- d[which(eval(str2lang(case$where), d)), ]
  if (!is.null(case$repeats)) d <- d[rep(seq_len(nrow(d)), d$k), ]
  rownames(d) <- NULL
  list(formula = as.formula(formula), data = droplevels(d), new = new)
}

deviance_at <- function(p, family, beta) {
  eta <- drop(p$x %*% beta) + p$shift
  mu <- family$linkinv(eta)
  inside <- family$valideta(eta) && family$validmu(mu) && (p$signed || all(mu > 0)) && (p$link != "sqrt" || all(eta > 0))
  value <- if (isTRUE(inside)) sum(family$dev.resids(p$y, mu, p$weights)) else Inf
  if (is.finite(value)) value else Inf
}

# A yardstick in the units of the deviance.
size_of <- function(p, family) sum(p$weights * p$y^2) / family$variance(p$typical)

# Newton's method with halving. `still`: the score has vanished.
settle <- function(p, family, beta) {
  if (length(beta) != ncol(p$x) || anyNA(beta) || (now <- deviance_at(p, family, beta)) == Inf) return(list(deviance = Inf))
  score <- function(eta) p$weights * (p$y - (mu <- family$linkinv(eta))) * family$mu.eta(eta) / family$variance(mu)
  size <- 1e-6 * size_of(p, family)
  for (iteration in 1:150) {
    eta <- drop(p$x %*% beta) + p$shift
    root <- sqrt(p$weights * family$mu.eta(eta)^2 / family$variance(family$linkinv(eta)))
    fall <- Inf
    if (is.null(parts <- or_null(qr(p$x * root, tol = 0)))) break
    q <- qr.Q(parts)
    along <- crossprod(q, score(eta) / root)
    if (!is.finite(fall <- sum(along^2)) || fall <= 1e-19 * (now + size)) break
    h <- 1e-5 * if (p$link %in% UNITLESS) 1 else abs(eta)
    observed <- or_null(chol(crossprod(q, q * (score(eta - h) - score(eta + h)) / (2 * h * root^2))))
    if (is.null(step <- or_null(drop(backsolve(qr.R(parts), if (is.null(observed)) along else chol2inv(observed) %*% along))))) break
    if (p$link %in% UNITLESS) step <- step / max(1, abs(p$x %*% step) / 5)
    for (halvings in 0:30) if (better <- (trial <- deviance_at(p, family, beta + step / 2^halvings)) <= now + 1e-13 * (now + size)) break
    if (!better || (iteration > 45 && fall < 1e-13 * (now + size))) break
    beta <- beta + step / 2^halvings
    now <- trial
  }
  list(beta = beta, deviance = now, still = isTRUE(fall < 1e-11 * (now + size)))
}

# From a constant mean, by way of responses drawn towards it, which keep the means off the edge of their range.
from_inside <- function(p, family) {
  for (push in c(1, 2, 8, 64, 1 / 4)) {
    beta <- qr.coef(qr(p$x), push * family$linkfun(p$typical) - p$shift)
    if (deviance_at(p, family, beta) < Inf) break
  }
  for (pull in if (!p$link %in% UNITLESS || (p$link == "log" && p$chance)) c(0.3, 1e-2, 1e-4, 1e-7)) {
    beta <- settle(modifyList(p, list(y = p$y + pull * (p$typical - p$y))), family, beta)$beta
  }
  settle(p, family, beta)
}

# A later start must do clearly better. The last may be ratefit's own answer, which is then checked like any other.
optimum <- function(p, family, starts = list()) {
  best <- from_inside(p, family)
  for (start in starts) {
    other <- settle(p, family, start)
    if (other$deviance < best$deviance * (1 - 1e-9)) best <- other
  }
  best
}

estimate_theta <- function(p, case, starts) {
  m <- or_null(with(p, do.call(MASS::glm.nb, list(y ~ 0 + x + offset(shift), list(y = y, x = x, shift = shift),
    weights = weights, link = link, control = glm.control(1e-11, 60)))))
  at <- function(theta) {
    best <- optimum(p, family <- family_of(case, theta), starts)
    mu <- family$linkinv(drop(p$x %*% best$beta) + p$shift)
    score <- digamma(p$y + theta) - digamma(theta) - log1p(mu / theta) + (mu - p$y) / (mu + theta)
    c(loglik = sum(p$weights * dnbinom(p$y, theta, mu = mu, log = TRUE)), score = sum(p$weights * score))
  }
  if (!is.null(m) && is.null(m$th.warn) && m$converged && m$theta < 1e4 && m$twologlik / 2 > at(Inf)[["loglik"]]) return(m$theta)
  # Where glm.nb gives up, the profile likelihood is searched.
  grid <- c(exp(-6:12), Inf)
  top <- which.max(sapply(grid, at)["loglik", ])
  if (top >= length(grid) - 1) return(Inf)
  exp(uniroot(function(t) at(exp(t))[["score"]], log(grid[top]) + c(-1, 1), tol = 1e-10)$root)
}

# Whether a mean is at an end of its range, other than by separation.
at_edge <- function(p, mu, near) {
  if (p$signed && p$link == "identity") return(FALSE)
  low <- (p$signed || !p$link %in% UNITLESS) && min(abs(mu)) < near * p$typical
  high <- if (p$chance) !p$link %in% UNITLESS[-1] && max(mu) > 1 - near else max(abs(mu)) > p$typical / near
  low || high
}

plain_call <- function(case, given) {
  if (case$family == "lm") return(lm(given$formula, given$data, weights = prior))
  if (case$family == "negative_binomial" && is.null(case$theta)) {
    return(do.call(MASS::glm.nb, list(given$formula, given$data, weights = quote(prior), link = case$link)))
  }
  glm(given$formula, plain_family(case), given$data, weights = prior)
}

# The rows of `rows` that are not combinations of those of `x`.
outside_span <- function(rows, x) {
  lengths <- sqrt(colSums(x^2)) + 1e-6 * apply(abs(rbind(rows, x, 1e-3)), 2, max, na.rm = TRUE)
  parts <- svd(rbind(sweep(x, 2, lengths, "/"), matrix(0, ncol(x), ncol(x))), nu = 0)
  rows <- sweep(rows, 2, lengths, "/")
  sqrt(rowSums((rows %*% parts$v[, parts$d < 1e-10, drop = FALSE])^2)) > 1e-7 * sqrt(rowSums(rows^2))
}

# As predict() codes them, but a level that was not fitted spoils only its own row.
code_new <- function(frame, new) {
  terms <- delete.response(terms(frame))
  coded <- model.frame(terms, new, na.action = na.pass)
  for (name in names(levels <- .getXlevels(terms(frame), frame))) coded[[name]] <- factor(coded[[name]], levels[[name]])
  list(x = model.matrix(terms, coded), shift = if (is.null(model.offset(coded))) 0 else model.offset(coded))
}

tweedie_loglik <- function(p, mu, power, dispersion) {
  scale <- p$weights^(1 / (2 - power))  # takes a row to a weight of 1
  sum(mgcv::ldTweedie(scale * p$y, scale * mu, power, dispersion)[, 1] + (p$y > 0) * log(scale))
}

answer <- function(case) {
  given <- prepare(case)
  frame <- model.frame(given$formula, given$data, weights = prior, drop.unused.levels = TRUE)
  whole <- model.matrix(terms(frame), frame)
  response <- as.matrix(model.response(frame)) + 0
  trials <- if (ncol(response) == 2) rowSums(response) else rep(1, nrow(frame))
  # R leaves rows of no weight out of nobs(), but not out of BIC(), a Gaussian logLik() or the sandwich's counts.
  live <- model.weights(frame) * trials > 0
  used <- given$data[rownames(frame), ][live, ]
  whole <- whole[live, , drop = FALSE]
  kept <- !is.na(lm.wfit(whole, response[live, 1], used$prior)$coefficients)
  x <- whole[, kept, drop = FALSE]
  y <- response[live, ]
  shift <- if (is.null(model.offset(frame))) rep(0, nrow(x)) else model.offset(frame)[live]
  is_lm <- case$family == "lm"
  p <- list(x = x, y = (response[, 1] / trials)[live], weights = used$prior * trials[live], shift = shift, link = case$link,
    signed = is_lm || case$family == "gaussian", chance = case$family %in% c("binomial", "quasibinomial"))
  p$typical <- weighted.mean(abs(p$y), p$weights)
  if (p$typical == 0 || (p$chance && p$typical == 1)) return(list(state = "constant response"))

  plain <- or_null(plain_call(case, given))
  starts <- list(coef(plain)[kept], unlist(case$start)[kept])
  estimated <- case$family == "negative_binomial" && is.null(case$theta)
  if (from_inside(p, family_of(case, Inf))$deviance == Inf && is.null(plain) && is.null(case$start)) return(list(state = "no start"))
  theta <- if (estimated) estimate_theta(p, case, starts) else case$theta
  family <- family_of(case, theta)
  best <- optimum(p, family, starts)
  # Some likelihoods have several peaks. If ratefit is on a lower one, that is said, and the answers are compared there.
  own <- settle(p, family, starts[[2]])
  lower_peak <- isTRUE(own$still) && own$deviance > best$deviance * (1 + 1e-6) + 1e-9 * size_of(p, family)
  if (lower_peak) best <- own
  mu <- family$linkinv(drop(x %*% best$beta) + shift)
  low <- abs(mu) < 1e-8 * p$typical
  high <- p$chance & mu > 1 - 1e-8
  out <- list(names = I(colnames(whole)), deviance = best$deviance, size = size_of(p, family), plain = if (is.null(plain)) "raises"
    else if (isFALSE(plain$converged) || !is.null(plain$th.warn)) "does not converge"
    else if (any(is.na(coef(plain)) == kept)) "aliases other columns"
    else if (max(abs(fitted(plain)[live] - mu)) > 0.01 * p$typical) "ends elsewhere" else "agrees")
  if (at_edge(p, mu, if (best$still) 1e-6 else 1e-3)) return(c(out, state = "edge"))
  if (nrow(x) == ncol(x) || best$deviance < 1e-9 * out$size) return(c(out, state = "exact fit"))
  if (!best$still) return(c(out, state = "unsettled"))

  prior <- used$prior
  one_step <- function(family) {
    or_null(glm(y ~ 0 + x, family, weights = prior, offset = shift, start = best$beta, mustart = mu, control = glm.control(1e-300, 1)))
  }
  m <- if (is_lm) lm(y ~ 0 + x, weights = prior, offset = shift) else one_step(family)
  # Separated rows of almost no weight can throw that step off, and R's own floor on the means steadies it.
  if (is.null(m) || deviance(m) > best$deviance * (1 + 1e-6)) m <- one_step(plain_family(case, theta))
  if (is.null(m)) return(c(out, state = "unsettled"))
  s <- if (case$family %in% c("binomial", "poisson", "negative_binomial")) summary(m, dispersion = 1) else summary(m)
  dispersion <- if (is_lm) s$sigma^2 else s$dispersion
  spread <- function(values) I(replace(rep(NA, length(kept)), kept, values))
  finite <- !(case$link %in% UNITLESS & (low | high))
  runaway <- if (all(finite)) FALSE else outside_span(diag(ncol(x)), x[finite, , drop = FALSE])
  shown <- head(which(!duplicated(used$row) & finite), 4)
  new <- code_new(frame, given$new)
  new_x <- new$x[, kept, drop = FALSE]
  eta <- drop(new_x %*% coef(m)) + new$shift
  link_errors <- sqrt(dispersion * colSums(backsolve(qr.R(m$qr), t(new_x), transpose = TRUE)^2))
  refused <- !outside_span(new$x, whole) %in% FALSE
  # Under the sqrt link R squares a negative predictor, where ratefit gives a negative mean and a warning.
  sound <- !refused & (case$link != "sqrt" | eta > 0) & !(any(runaway) & outside_span(new_x, x[finite, , drop = FALSE]))
  out <- c(out, list(
    state = if (lower_peak) "lower peak" else if (any(runaway)) "separated" else "interior", runaway = I(spread(runaway) %in% TRUE),
    coef = spread(coef(m)), se = spread(s$coefficients[, 2]), p_value = spread(s$coefficients[, 4]),
    dispersion = dispersion, nobs = nobs(m), df_residual = df.residual(m),
    shown = I(used$row[shown]), fitted = (fitted(m) * used$total)[shown],
    response = (residuals(m, "response") * used$total)[shown], pearson = residuals(m, "pearson")[shown],
    working = residuals(m, "working")[shown], deviance_residuals = residuals(m, "deviance")[shown],
    refused = I(which(refused) - 1), sound = I(which(sound) - 1), link = eta[sound],
    predicted = (family$linkinv(eta) * given$new$total)[sound],
    std_error = (link_errors * abs(family$mu.eta(eta)) * given$new$total)[sound],
    clustered = spread(diag(vcovCL(m, used$cluster)))))
  for (kind in c("HC0", "HC1", if (max(hatvalues(m)) < 1 - 1e-6) c("HC2", "HC3"))) out[[kind]] <- spread(diag(vcovHC(m, kind)))

  intercept <- attr(terms(frame), "intercept")
  null <- modifyList(p, list(x = matrix(1, nrow(x), intercept)))
  out$null_deviance <- if (intercept) optimum(null, family)$deviance else deviance_at(null, family, numeric())
  # An infinite mean is NaN to R. The inverse Gaussian deviance has a finite limit there, which ratefit gives.
  if (!intercept && case$family == "inverse_gaussian" && case$link %in% c("inverse", "1/mu^2")) out$null_deviance <- NULL
  if (!grepl("quasi", case$family)) {
    loglik <- logLik(m)
    if (case$family == "tweedie") loglik[] <- tweedie_loglik(p, mu, case$power, dispersion)
    attr(loglik, "df") <- attr(loglik, "df") + (estimated || case$family == "tweedie")
    out[c("loglik", "aic", "bic")] <- list(c(loglik), AIC(loglik), BIC(loglik))
  }
  if (estimated) out$inverse_theta <- 1 / theta
  if (is_lm) {
    s <- summary(plain)
    # Before R 4.3, summary() counted an offset as explained variation.
    if (is.null(plain$offset)) out[c("r_squared", "adj_r_squared", "f_statistic")] <- list(s$r.squared, s$adj.r.squared, s$fstatistic[[1]])
    if (any(sound)) {
      out$lower <- predict(plain, given$new[sound, ], interval = "confidence")[, "lwr"]
      out$upper_new <- predict(plain, given$new[sound, ], interval = "prediction", weights = given$new$prior[sound])[, "upr"]
    }
  }
  lapply(out, unname)
}

answers <- file(file.path(folder, "answers.jsonl"), "w")
for (case in jsonlite::read_json(file.path(folder, "cases.json"))) {
  found <- tryCatch(suppressWarnings(answer(case)), error = function(e) list(state = "error", message = conditionMessage(e)))
  writeLines(jsonlite::toJSON(found, auto_unbox = TRUE, digits = I(9), na = "null"), answers)
}
close(answers)
