#!/usr/bin/env bash
# The HTML report in a real browser: its filter and switches work, and names stay text.
set -euo pipefail

runfiles=$PWD
# shellcheck source=tests/trace/browser.sh
source tests/trace/browser.sh
# shellcheck source=tests/package/expect.sh
source tests/package/expect.sh
PATH=$runfiles/tree/bin:$PATH
app=$runfiles/tests/trace/program.nvcc

expect 1 '' sanitizer-run --device cpu --html live.html "$app" solve sloppy markup
expect 1 '' sanitizer-run --device cpu --record run.trace "$app" solve sloppy markup
expect 1 '' sanitizer-run --replay run.trace --demangle full --html replayed.html --timeline time.json

shown="[...document.querySelectorAll('article')].filter(entry => entry.checkVisibility())
  .map(entry => entry.querySelector('.tag').textContent.split(' ').pop())"
count() { echo "document.querySelectorAll('$1').length"; }
filter() {
  sees undefined "document.getElementById('filter').select()"
  send Input.insertText "{\"text\":\"$1\"}"
}
complaints='exceptionThrown|Log.entryAdded|consoleAPICalled|javascriptDialogOpening'

start_browser
for page in live.html replayed.html; do
  open_page $page
  sees out-of-bounds,data-race,out-of-bounds,api-error "$shown"
  filter 'HEAT:: Statistics'
  sees data-race "$shown"
  sees '1 of 4 shown' "document.getElementById('shown').value"
  filter 'no such word'
  sees '' "$shown"
  filter 'onerror'
  sees out-of-bounds "$shown"
  filter ' '
  sees 4 "$shown.length"

  # The bottom row of blocks, the bytes past the end, and the barriers around both threads.
  sees 8 "$(count 'article:nth-of-type(1) figure:nth-child(2) .bad')"
  sees 1 "$(count 'article:nth-of-type(1) figure:nth-child(1) .bad')"
  sees 4 "$(count 'article:nth-of-type(2) .barrier')"

  sees true "document.getElementById('leaks').checkVisibility()"
  sees false "(document.querySelector('[name=leaks]').click(), document.getElementById('leaks').checkVisibility())"
  sees 'Findings,Advice,Kernels,Transfers,API calls,Devices' \
    "[...document.querySelectorAll('h2')].map(heading => heading.textContent)"

  sees 1 "$(count script)"
  sees 0 "$(count 'img, [onload], [onerror], b b, span b')"
  sees true "['script><img src=x', '<b>&amp;</b>', '<svg onload=alert(2)>.cu']
    .every(text => document.body.innerText.includes(text))"
  expect 1 '' grep -E '<img|<!--|<svg onload|<b>&|script<int' $page
  expect 1 '' grep -E "$complaints" <<<"$events"
  expect 0 '^1$' grep -c '"Network.requestWillBeSent"' <<<"$events"
done
sees true "document.body.innerText.includes('marked_up<script<int>>')"

open_page time.json
entries="JSON.parse(document.querySelector('pre').textContent).traceEvents"
sees 5 "$entries.filter(entry => entry.cat == 'launch').length"
sees true "$entries.some(entry => entry.cat == 'range' && entry.name.startsWith('</script><img'))"

# The test itself would notice an error.
echo '<script>missing()</script>' >broken.html
open_page broken.html
expect 0 '' grep -E "$complaints" <<<"$events"
stop_browser
