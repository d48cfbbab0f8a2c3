#!/usr/bin/env bash
# Lints all Python, JavaScript, Ruby and PHP, and type-checks the examples and the status page.
# It runs every linter and fails if any of them fails. `./dev lint` installs the linters first.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PWD/.ci/node_modules/.bin:$PATH
exit_status=0

list_files() { git ls-files --cached --others --exclude-standard -- "$@"; }

# run_linter COMMAND...: runs COMMAND on the files listed on standard input, if there are any.
run_linter() { xargs --no-run-if-empty --delimiter='\n' "$@" || exit_status=1; }

run_linter flake8 --max-line-length=100 < <(list_files '*.py')
run_linter eslint --config .ci/eslint.config.mjs --max-warnings=0 \
  < <(list_files '*.js' '*.mjs' '*.cjs')
run_linter rubocop --config .ci/rubocop.yml --cache=false --format=emacs \
  < <(list_files '*.rb')
run_linter prettier --plugin=.ci/node_modules/@prettier/plugin-php/src/index.mjs --php-version=8.2 \
  --print-width=100 --single-quote --check --log-level=warn < <(list_files '*.php')

run_linter mypy --strict --no-error-summary < <(list_files 'docs/examples/*.py')
tsc --noEmit --project docs/examples/tsconfig.json || exit_status=1
tsc --project server/http/tsconfig.json || exit_status=1
exit "$exit_status"
