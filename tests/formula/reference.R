# Writes reference.json: simulated data and what R makes of formulas on it. Run from this folder with Rscript.
library(splines)
set.seed(7)
simulate <- function(n, wide = 1) data.frame(
  y = round(rnorm(n, 20, 3), 2), x = round(rnorm(n, 5, wide), 2), z = round(runif(n, 0.2, 9), 2),
  age = round(45 + 27 * wide * runif(n, -1, 1)), k = sample(c(2, 10, 33), n, TRUE),
  tied = sample(c(1, 2, 2, 3, 3, 3, 3, 3, 3, 3, 4, 5, 6, 7, 9), n, TRUE),
  a = sample(c("north", "South", "east"), n, TRUE), b = sample(c("f", "m"), n, TRUE), g = sample(c("p", "q"), n, TRUE),
  odd = sample(c("a b", "a:b", "x`y", "(1,2]"), n, TRUE), flag = runif(n) < 0.5,
  `sum insured` = round(rexp(n) * 100 + 1), dotted.name = round(rnorm(n), 2),
  day = as.Date("2020-01-01") + sample(0:900, n, TRUE),
  holed = ifelse(runif(n) < 0.15, NA, round(rnorm(n), 2)), patchy = sample(c("u", "v", "v", "u", NA), n, TRUE),
  check.names = FALSE
)
d <- simulate(70)
new <- simulate(6, wide = 1.5)
# The order of levels must not depend on the locale.
ordered <- function(frame) {
  for (name in names(d)[sapply(d, is.character)]) {
    levels <- unique(na.omit(d[[name]]))
    frame[[name]] <- factor(frame[[name]], levels[order(tolower(levels), method = "radix")])
  }
  frame
}
sides <- readLines("formulas.txt")
fits <- lapply(sides, function(side) suppressWarnings({
  m <- lm(as.formula(paste("y ~", side)), ordered(d))
  x <- model.matrix(m)
  list(
    labels = I(labels(terms(m))), names = I(colnames(x)), nobs = nobs(m), rank = m$rank,
    # Each column's product with the sines of the row numbers stands in for its values.
    marks = I(drop(sin(as.numeric(rownames(x))) %*% x)),
    predicted = tryCatch(predict(m, ordered(new)), error = function(e) NULL)
  )
}))
shape <- function(t) list(labels = I(labels(t)), intercept = attr(t, "intercept") == 1)
updates <- lapply(list(
  c("y ~ a + x", ". ~ . + z"), c("y ~ a * x", ". ~ . - a:x"), c("y ~ a * x", "~ . - a"), c("y ~ a + x", "log(.) ~ ."),
  c("y ~ a + x", ". ~ .^2"), c("y ~ a + x", ". ~ . * b"), c("y ~ a + x", ". ~ b:. + z"), c("y ~ a + x", ". ~ . - 1"),
  c("y ~ a + x - 1", ". ~ . + z"), c("y ~ a + x - 1", ". ~ . + 1"), c("y ~ a + x - 1", ". ~ z"),
  c("y ~ x:a + b", "z ~ . + a"), c("y ~ a + offset(z)", ". ~ . + x"), c("y + z ~ x", "log(.) / . ~ ."),
  c("y ~ 1", ". ~ . + x"), c("y ~ a + x", ". ~ 1"), c("y / z ~ x", "sqrt(.) ~ ."), c("y + z ~ x", "I(. * 2) ~ ."),
  c("y ~ ns(x, df=3) + a", ". ~ . - ns(x,df = 3)"), c("y ~ a/b", ". ~ . + g")
), function(pair) {
  f <- update(as.formula(pair[1]), as.formula(pair[2]))
  c(list(old = pair[1], change = pair[2], response = deparse(f[[2]]), offsets = length(attr(terms(f), "offset"))), shape(terms(f)))
})
random_side <- function(depth) {
  if (depth == 0 || runif(1) < 0.15) return(sample(c("a", "b", "g", "x", "z"), 1))
  side <- paste(random_side(depth - 1), sample(c("+", "+", "+", "-", ":", "*", "/", "%in%"), 1), random_side(depth - 1))
  sprintf(sample(c("%s", "%s", "(%s)", "(%s)", "(%s)^2"), 1), side)
}
count <- as.integer(Sys.getenv("RANDOM_FORMULAS", 100))
crossings <- lapply(paste0(replicate(count, random_side(3)), sample(c("", "", " - 1"), count, TRUE)), function(side) {
  t <- terms(as.formula(paste("y ~", side)))
  c(list(side = side, names = I(as.character(colnames(model.matrix(t, ordered(d)))))), shape(t))
})
jsonlite::write_json(
  list(data = d, new = new, fits = setNames(fits, sides), updates = updates, crossings = crossings), "reference.json",
  dataframe = "columns", auto_unbox = TRUE, digits = I(12), na = "null", null = "null"
)
