#!/bin/sh
# Build ../labextension from these sources. With --check, fail if it differs instead. Needs Node.
set -eu
sources=$(cd "$(dirname "$0")" && pwd)
bundle=$sources/../labextension

# Away from the Python package, which must not gain a node_modules.
work=$sources/../../../../build/editor
mkdir -p "$work"
cd "$work"
rm -rf src lib labextension
cp -R "$sources/." .
if ! cmp -s package-lock.json node_modules/.installed; then
    npm ci --ignore-scripts --no-audit --no-fund
    cp package-lock.json node_modules/.installed
fi

node_modules/.bin/tsc
node -e '
    require("webpack")(require("./webpack.config.js"), (error, stats) => {
        if (error || stats.hasErrors()) throw error ?? new Error(stats.toString("errors-only"));
    });'

if [ "${1:-}" != --check ]; then
    rm -rf "$bundle"
    cp -R labextension "$bundle"
elif ! diff -rq labextension "$bundle"; then
    echo "The editor's bundle does not match its sources. Run: sh $0" >&2
    exit 1
fi
