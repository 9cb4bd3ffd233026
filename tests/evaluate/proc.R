# Writes proc.json, pROC's answers on simulated scores. Run from this folder: Rscript proc.R
set.seed(1)
case <- function(score) {
  actual <- rbinom(length(score), 1, score)
  fit <- pROC::roc(actual, score, levels = 0:1, direction = "<")
  list(actual = actual, score = score, auc = as.numeric(fit$auc), variance = pROC::var(fit),
       interval = as.numeric(pROC::ci.auc(fit, conf.level = 0.9))[c(1, 3)],
       best = min(pROC::coords(fit, "best", ret = "threshold", transpose = FALSE)$threshold),
       thresholds = fit$thresholds[is.finite(fit$thresholds)],
       sensitivity = fit$sensitivities, specificity = fit$specificities)
}
cases <- list(distinct = case(round(runif(40), 6)), tied = case(round(runif(150), 1)),
              rare = case(round(rbeta(200, 0.5, 10), 2)))
jsonlite::write_json(cases, "proc.json", auto_unbox = TRUE, digits = NA)
