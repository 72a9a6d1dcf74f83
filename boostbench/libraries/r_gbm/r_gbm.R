# Serves boostbench's adapter. Each line on stdin names a folder that holds a request and its
# arrays; the answer's arrays are written beside them, and one line on stdout says how it went.

suppressPackageStartupMessages(library(gbm))

read_array <- function(name) readBin(name, "double", file.size(name) / 8)
write_array <- function(values, name) writeBin(as.double(values), name)

read_features <- function(request) {
  x <- matrix(read_array("X"), ncol = request$n_features, byrow = TRUE)
  x[is.nan(x)] <- NA
  x <- as.data.frame(x)
  for (index in request$categorical) x[[index + 1]] <- factor(as.integer(x[[index + 1]]))
  x
}

latest <- list()  # the last model to be fitted, which predicts without being loaded

fit <- function(request) {
  rows <- cbind(y = read_array("y"), read_features(request))
  row_weights <- read_array("weights")
  set.seed(request$seed, sample.kind = request$sample_kind)
  # With more cores, cross-validation would open a socket on every network interface.
  fixed <- list(y ~ ., data = quote(rows), weights = quote(row_weights), n.cores = 1)
  model <- do.call(gbm, c(fixed, keep.data = FALSE, request$parameters))
  environment(model$Terms) <- globalenv()  # or the rows would be saved with the model
  model$call <- model$m <- NULL
  saveRDS(model, "model", compress = FALSE)
  latest <<- list(name = request$name, model = model)

  nodes <- lapply(model$trees, function(tree) do.call(rbind, tree))
  levels <- lapply(model$var.levels[unlist(request$categorical) + 1], as.integer)
  ragged <- list(nodes = nodes, sides = model$c.splits, levels = levels)
  for (name in names(ragged)) {
    write_array(unlist(ragged[[name]]), name)
    write_array(lengths(ragged[[name]]), paste0(name, "_lengths"))
  }
  write_array(model$initF, "start")
  write_array(relative.influence(model, model$n.trees), "influence")
  for (name in c("train.error", "valid.error", "cv.error", "oobag.improve")) {
    write_array(model[[name]], name)
  }
  for (name in request$read_back) write_array(model[[name]], name)
}

predict_rows <- function(request) {
  model <- if (identical(request$name, latest$name)) latest$model else readRDS("model")
  response <- predict(model, read_features(request), n.trees = model$n.trees, type = "response")
  write_array(response, "response")
}

requests <- file("stdin", "r")
while (length(folder <- readLines(requests, 1))) {
  home <- setwd(folder)
  outcome <- tryCatch(
    {
      request <- dget("request")
      capture.output(suppressWarnings(match.fun(request$action)(request)))
      "ok"
    },
    error = function(error) gsub("\\s+", " ", conditionMessage(error))
  )
  setwd(home)
  cat(outcome, "\n", sep = "")
  flush(stdout())
}
