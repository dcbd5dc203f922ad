# Joins files of "KERNEL TIME ms" lines, each named for how the kernels ran, into one table.
# Of several times for one kernel, the least counts.

FILENAME == "all.times" { kernels[++count] = $1 }
{
  key = substr(FILENAME, 1, length(FILENAME) - length(".times")) SUBSEP $1
  if (!(key in time) || $2 < time[key]) time[key] = $2
}

function cell(run, kernel) {
  return (run, kernel) in time ? sprintf("%.3f", time[run, kernel]) : "-"
}

# Also gathers the ratios of each pair of runs for the summary.
function ratio(slow, fast, kernel,    value) {
  if (!((slow, kernel) in time && (fast, kernel) in time)) return "-"
  value = time[slow, kernel] / time[fast, kernel]
  logs[slow] += log(value)
  if (++ratios[slow] == 1 || value < least[slow]) least[slow] = value
  return sprintf("%.1f", value)
}

function summary(slow, label, value, unit) {
  if (slow in least) printf "%-52s %9.2f %s\n", label, value, unit
}

function mean(slow) {
  return slow in least ? exp(logs[slow] / ratios[slow]) : 0
}

END {
  layout = "%-10s %11s %11s %7s %11s %9s %7s %13s\n"
  printf layout, "ms", "all checks", "Oclgrind", "faster", "memcheck", "PoCL", "slower", "2 jobs vs 1"
  for (i = 1; i <= count; i++) {
    k = kernels[i]
    printf layout, k, cell("all", k), cell("oclgrind", k), ratio("oclgrind", "all", k),
        cell("memcheck", k), cell("pocl", k), ratio("memcheck", "pocl", k),
        ratio("1-jobs", "2-jobs", k)
  }
  print ""
  summary("oclgrind", "all checks against Oclgrind, geometric mean", mean("oclgrind"), "times faster")
  summary("oclgrind", "the worst kernel", "oclgrind" in least ? least["oclgrind"] : 0, "times faster")
  summary("memcheck", "memcheck against PoCL, geometric mean", mean("memcheck"), "times slower")
  summary("1-jobs", "two cores against one, geometric mean", mean("1-jobs"), "times faster")
}
