#!/usr/bin/env bash
# Writes a small sweep folder whose recordings a test makes again, changed, to see that they are still recognised.
# Run it once for each new format version of folders:
#   scripts/make_stored_archive.sh tests/fixtures/archive3
set -euo pipefail
mkdir -p "$1/archive" && cd "$1"

# A name, a day in January 2024 (0 for no dates), and the first of 30 samples.
record() {
    awk -v day="$2" -v first="$3" 'BEGIN {
        print "time,x"
        for (i = 0; i < 30; i++) printf "%s,%.2f\n", day ? sprintf("2024-01-%02d 12:00:%02d", day, i) : i, first + i
    }' >"archive/$1.csv"
}
record grows 1 100
record undated 0 200
record moves 3 300
record ring 4 400
record cut 5 500
record stays 6 600
spanwise extract archive --window 10 --features min,max --device cpu --quiet -o folder
rm -r archive folder/_locks
