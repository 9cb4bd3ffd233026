# Writes reference.json: simulated data and R's answers on it. Run from this folder with Rscript.
set.seed(11)
n <- 80
size <- rnorm(n)
wealth <- rnorm(n)
noisy <- function(x) round(x + rnorm(n, sd = 0.6), 2)
d <- data.frame(
  a = noisy(size), b = noisy(0.8 * size + 0.2 * wealth), c = noisy(size - 0.3 * wealth),
  d = noisy(wealth), e = noisy(0.7 * wealth + 0.3 * size), f = noisy(-wealth),
  loss = round(1000 * exp(1.3 * rnorm(n))), count = rnbinom(n, size = 1.2, mu = 2),
  lawyer = sample(c("no", "yes"), n, TRUE), area = sample(c("A", "B", "C"), n, TRUE), years = round(runif(n, 0.1, 1), 2)
)
x <- d[letters[1:6]]
test <- function(t) list(statistic = t$statistic, df = t$parameter, p_value = t$p.value, interval = t$conf.int)
components <- prcomp(x, scale. = TRUE)
tight <- list(opt = list(factr = 10))
factors <- factanal(x, 2, scores = "regression", control = tight)
likelihood <- function(density, start, y = d$loss) {
  fit <- optim(log(start), function(p) -sum(density(y, exp(p[1]), exp(p[2]))), control = list(reltol = 1e-15))
  list(params = exp(fit$par), loglik = -fit$value)
}
answers <- list(
  data = as.list(d),
  describe = with(d, c(mean(loss), median(loss), sd(loss), quantile(loss, c(0, 1, 0.25, 0.75)),
                       e1071::skewness(loss, type = 1), e1071::kurtosis(loss, type = 1))),
  weighted = with(cov.wt(d["loss"], d$years), c(center, sqrt(cov))),
  pearson = cor(x), spearman = cor(x, method = "spearman"),
  chi_square = chisq.test(d$lawyer, d$area)[c("statistic", "parameter", "p.value")],
  welch = test(t.test(loss ~ lawyer, d)),
  pooled = test(t.test(loss ~ lawyer, d, var.equal = TRUE, mu = 150, conf.level = 0.9)),
  less = test(t.test(loss ~ lawyer, d, alternative = "less", mu = 400)),
  greater = test(t.test(loss ~ lawyer, d, alternative = "greater", mu = -400)),
  paired = test(t.test(d$a, d$b, paired = TRUE)),
  shapiro = shapiro.test(d$a)[c("statistic", "p.value")],
  qq_correlation = with(qqnorm(log(d$loss), plot.it = FALSE), cor(x, y)),
  boxcox = MASS::boxcox(loss ~ a + area * lawyer, data = d, lambda = seq(-2, 2, 0.5), plotit = FALSE),
  pca = list(sd = components$sdev, loadings = components$rotation, scores = components$x[1:3, ],
             unscaled = prcomp(x)$sdev),
  factanal = list(
    uniquenesses = factors$uniquenesses, loadings = unclass(factors$loadings), statistic = factors$STATISTIC,
    p_value = factors$PVAL, regression = factors$scores[1:3, ],
    bartlett = factanal(x, 2, scores = "Bartlett", control = tight)$scores[1:3, ],
    unrotated = unclass(factanal(x, 2, rotation = "none", control = tight)$loadings)
  ),
  laws = list(
    normal = likelihood(function(y, a, b) dnorm(y, a, b, log = TRUE), c(2000, 3000)),
    lognormal = likelihood(function(y, a, b) dlnorm(y, a, b, log = TRUE), c(7, 1)),
    gamma = likelihood(function(y, a, b) dgamma(y, a, b, log = TRUE), c(1, 0.001)),
    weibull = likelihood(function(y, a, b) dweibull(y, a, b, log = TRUE), c(1, 1000)),
    pareto = likelihood(function(y, a, b) log(a) + a * log(b) - (a + 1) * log(y + b), c(2, 2000)),
    inverse_gaussian = likelihood(function(y, a, b) statmod::dinvgauss(y, a, b, log = TRUE), c(2000, 500)),
    poisson = with(MASS::fitdistr(d$count, "Poisson"), list(params = list(unname(estimate)), loglik = loglik)),
    negative_binomial = likelihood(function(y, a, b) dnbinom(y, size = a, mu = b, log = TRUE), c(1, 2), d$count)
  )
)
jsonlite::write_json(answers, "reference.json", digits = 12, auto_unbox = TRUE)
