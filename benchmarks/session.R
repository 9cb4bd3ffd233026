# Serves timings to rsession.py: each line of input is a request in JSON, and each reply is a line that starts with @.
suppressMessages(library(jsonlite))
options(warn = -1)
tables <- list()

reply <- function(...) cat("\n@", toJSON(list(...), auto_unbox = TRUE, digits = NA, na = "null"), "\n", sep = "")

read_table <- function(table) {
  file <- file(table$path, "rb")
  on.exit(close(file))
  list2DF(lapply(table$levels, function(levels) {
    if (!length(levels)) return(readBin(file, "double", table$rows))
    structure(readBin(file, "integer", table$rows), levels = unlist(levels), class = "factor")
  }))
}

best_time <- function(code, scope, request) {
  walls <- c()
  cpu <- sum(proc.time()[1:2])
  repeat {
    start <- Sys.time()
    if (!length(walls)) setTimeLimit(elapsed = request$limit)
    stopped <- tryCatch({ scope$result <- eval(code, scope); FALSE }, error = function(e) {
      if (grepl("time limit", conditionMessage(e))) TRUE else stop(e)
    }, finally = setTimeLimit())
    walls <- c(walls, as.numeric(Sys.time() - start, units = "secs"))
    total <- sum(walls)
    enough <- total > request$long || length(walls) == request$runs || (total > request$enough && length(walls) > 1)
    if (stopped || enough) break
  }
  # The CPU clock counts whole milliseconds, so it can only say what share of all the runs was spent working.
  share <- if (total > 0.02) (sum(proc.time()[1:2]) - cpu) / total else 1
  list(status = if (stopped) "stopped" else "timed", wall = min(walls), cpu = min(walls) * share, runs = length(walls))
}

serve <- function(request) {
  for (table in request$tables) tables[[table$name]] <<- list2env(list(d = read_table(table), costs = list()))
  home <- tables[[request$table]]
  if (nzchar(request$setup) && is.null(home$costs[[request$setup]])) {
    home$costs[[request$setup]] <- system.time(eval(parse(text = request$setup), home), gcFirst = FALSE)[["elapsed"]]
  }
  scope <- new.env(parent = home)
  scope$new <- tables[[paste(request$table, "held out")]]$d
  reply(status = "ready")
  figures <- best_time(parse(text = request$code), scope, request)
  figures$setup <- sum(home$costs[[request$setup]])
  answer <- if (figures$status == "timed") unlist(eval(parse(text = request$answer), scope), use.names = FALSE)
  reply(status = "done", figures = figures, answer = I(head(as.numeric(answer), request$compared)))
}

input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  tryCatch(suppressMessages(serve(fromJSON(line, simplifyVector = FALSE))),
           error = function(e) reply(status = "error", message = conditionMessage(e)))
}
