#!/bin/sh
# Drives a terminal with nothing but curl and jq.
#
#   BATON_GATEWAY=… BATON_API_KEY=… BATON_SANDBOX=… sh curl.sh
set -eu

sandbox="$BATON_GATEWAY/v1/sandboxes/$BATON_SANDBOX"
terminals="$sandbox/runtime/terminals"
session="walk-through-$$"

# call CREDENTIAL METHOD URL [JSON]. The credential goes by standard input, where `ps` cannot show it.
call() {
  printf 'authorization: Bearer %s\n' "$1" |
    curl --silent --show-error --fail-with-body -H @- -H 'content-type: application/json' -X "$2" "$3" ${4:+-d "$4"}
}

echo "1. Trade the API key for a token that opens one terminal for five minutes."
token=$(call "$BATON_API_KEY" POST "$sandbox/scoped-token" \
  "{\"scope\": \"session-runtime\", \"sessionId\": \"$session\", \"access\": \"terminal\", \"subject\": \"$session\"}" | jq -er .token)

echo "2. Open a shell."
call "$token" POST "$terminals" '{"cols": 80, "rows": 24}' | jq -er .data.shell

echo "3. Send one command twice. The operation id makes the second a replay, so it runs once."
send='{"operationId": "count-1", "text": "runs=$((runs + 1)); echo ran $runs", "until": "ran \\d"}'
call "$token" POST "$terminals/$session/send" "$send" | jq -er .data.status
call "$token" POST "$terminals/$session/send" "$send" | jq -er .data.status

echo "4. Read the screen."
call "$token" GET "$terminals/$session/screen" | jq -er '.data.lines[] | select(. != "")'

echo "5. End the shell."
call "$token" DELETE "$terminals/$session" | jq -er .success
