# shellcheck shell=bash
# Drives a headless Chromium over its DevTools pipe. It can open local files, and reach no host.

# What the page reported that nobody asked for, one message to a line.
events=

start_browser() {
  local browser flags=(--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run
    --disable-background-networking --disable-component-update --disable-sync
    '--host-resolver-rules=MAP * ~NOTFOUND' "--user-data-dir=$PWD/profile")
  if ! browser=$(command -v chromium || command -v chromium-browser || command -v google-chrome); then
    echo "This test needs Chromium on PATH; on Debian, apt-get install chromium."
    exit 1
  fi
  # As root, Chromium does not start otherwise.
  [[ $EUID != 0 ]] || flags+=(--no-sandbox)
  mkfifo requests replies
  HOME=$PWD timeout 240 "$browser" "${flags[@]}" about:blank 3<requests 4>replies >browser.log 2>&1 &
  browser_id=$!
  exec 5>requests 6<replies
  request=0
  session=
  send Target.createTarget '{"url":"about:blank"}'
  [[ $reply =~ \"targetId\":\"([^\"]*) ]]
  send Target.attachToTarget "{\"targetId\":\"${BASH_REMATCH[1]}\",\"flatten\":true}"
  [[ $reply =~ \"sessionId\":\"([^\"]*) ]]
  session=",\"sessionId\":\"${BASH_REMATCH[1]}\""
  for domain in Page Runtime Log Network; do send $domain.enable '{}'; done
}

stop_browser() {
  session=
  send Browser.close '{}'
  wait "$browser_id" || true
}

# Reads messages into $reply until one holds $1.
await() {
  while IFS= read -r -d '' -t 120 reply <&6; do
    [[ $reply != *"$1"* ]] || return 0
    events+=$reply$'\n'
  done
  cat browser.log
  echo "FAILED: the browser never sent $1"
  exit 1
}

# send METHOD PARAMETERS: leaves the answer in $reply.
send() {
  printf '{"id":%d,"method":"%s","params":%s%s}\0' $((++request)) "$1" "$2" "$session" >&5
  await "{\"id\":$request,"
  if [[ $reply == "{\"id\":$request,\"error\""* ]]; then
    echo "FAILED: $1: $reply"
    exit 1
  fi
}

open_page() {
  events=
  send Page.navigate "{\"url\":\"file://$PWD/$1\"}"
  [[ $events == *Page.loadEventFired* ]] || await Page.loadEventFired
}

# sees VALUE EXPRESSION: in the page, the expression has that value. Neither holds " or \.
sees() {
  send Runtime.evaluate "{\"expression\":\"String(${2//$'\n'/ })\"}"
  if [[ $reply != *"\"value\":\"$1\"}"* ]]; then
    printf '%s\n' "FAILED: $2" "Expected '$1', but got $reply"
    exit 1
  fi
  echo "ok: $2"
}
