#!/bin/sh
# Prints docs/reference.md from the help of the given pgcurve.
# The backticks are Markdown.
# shellcheck disable=SC2016
set -eu
pgcurve=$1

printf '# Reference\n\n`make reference` writes this page from the program.\n'
for command in $("$pgcurve" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]\{1,\}\) .*/\1/p'); do
    [ "$command" = help ] || printf '\n## %s\n\n```\n%s\n```\n' "$command" "$("$pgcurve" "$command" --help)"
done
printf '\n## Settings\n\nEach goes to `--set`, to `--patch`, or to `set` in a scenario.\n\n| Key | Meaning |\n|---|---|\n'
"$pgcurve" list settings | sed 's/|/\\|/g; s/^\([^ ]*\)  *\(.*\)$/| `\1` | \2 |/'
