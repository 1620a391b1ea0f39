# Checks that each C file includes only from its own folder and from rows below its own.

BEGIN {
    # From the bottom up. Folders that share a row may not include each other.
    rows = split("base; config metrics; sched; net; tls; http; load server; main.c; scripts tests", names, ";")
    for (row = 1; row <= rows; row++)
        for (i = split(names[row], folders, " "); i > 0; i--)
            row_of[folders[i]] = row
}

function folder_of(path) {
    sub(/\/.*/, "", path)
    return path
}

function fault(text) {
    printf "%s:%d: %s\n", FILENAME, FNR, text
    failed = 1
}

/^#[ \t]*include[ \t]*"/ {
    split($0, parts, "\"")
    from = folder_of(FILENAME)
    to = folder_of(parts[2])
    if (!(from in row_of))
        fault(from " has no row in scripts/lib/layers.awk")
    else if (!(to in row_of) || parts[2] ~ /\.\./)
        fault("name \"" parts[2] "\" from the project's root")
    else if (to != from && row_of[to] >= row_of[from])
        fault(from "/ may not include from " to "/, which is not below it")
}

END {
    exit failed
}
