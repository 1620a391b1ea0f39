# Checks that each C file includes only from its own folder and from rows below its own: among the
# top-level folders, and among the subfolders of each. docs/internals/architecture.md explains them.

BEGIN {
    # From the bottom up. Folders that share a row may not include each other. A dot stands for the
    # files of the top-level folder itself.
    add_rows("", "base; config metrics; sched; net; tls; quic; http; load server; main.c; scripts tests")
    add_rows("base/", ".; hash strings")
    add_rows("config/", "value; cli yaml; common; load route; server")
    add_rows("sched/", "primitives; .; backend inspect")
    add_rows("net/", ".; dns")
    add_rows("http/", ".; cache multiplex; fastcgi h1 h2 h3; admin client")
    add_rows("server/", "core overload; request routing upstream; dispatch variable;" \
                        "acme auth compress files filter handler log origin proxy; cache trace;" \
                        "php tcp; listener; lifecycle; admin explain; .")
    add_rows("load/", "stats util; data decode expr replay; model; protobuf result template; export observe;" \
                      "compare report request; script; http worker; grpc websocket; compile engine;" \
                      "admin import plan; .")
}

function add_rows(parent, rows,    count, row, names, folders, i) {
    has_rows[parent] = 1
    count = split(rows, names, ";")
    for (row = 1; row <= count; row++)
        for (i = split(names[row], folders, " "); i > 0; i--)
            row_of[parent folders[i]] = row
}

function top_of(path,    parts) {
    split(path, parts, "/")
    return parts[1]
}

function subfolder_of(path,    parts) {
    return split(path, parts, "/") > 2 ? parts[1] "/" parts[2] : parts[1] "/."
}

function fault(text) {
    printf "%s:%d: %s\n", FILENAME, FNR, text
    failed = 1
}

function check(from, to) {
    if (!(from in row_of))
        fault(from " has no row in scripts/lib/layers.awk")
    else if (!(to in row_of))
        fault(to " has no row in scripts/lib/layers.awk")
    else if (to != from && row_of[to] >= row_of[from])
        fault(from " may not include from " to ", which is not below it")
}

/^#[ \t]*include[ \t]*"/ {
    split($0, quoted, "\"")
    path = quoted[2]
    top = top_of(FILENAME)
    if (!(top_of(path) in row_of) || path ~ /\.\./)
        fault("name \"" path "\" from the project's root")
    else if (top_of(path) != top && top != "tests" && path ~ /internal\.h$/)
        fault(path " is private to its folder")
    else if (top_of(path) != top)
        check(top, top_of(path))
    else if ((top "/") in has_rows)
        check(subfolder_of(FILENAME), subfolder_of(path))
}

END {
    exit failed
}
