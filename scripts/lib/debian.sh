# shellcheck shell=bash disable=SC2154
# A minimal Debian in a folder. It needs root. Source it after common.sh.

minimal_debian=$root/build/debian-12

# Runs a command whose mounts and processes end with it.
contained() {
    unshare --mount --pid --fork --kill-child --mount-proc "$@"
}

# provide_debian SUITE FOLDER: installs it, unless it is there. Its apt reaches the mirror as this
# system's does.
provide_debian() {
    local suite=$1 folder=$2 draft=$2.new mirror
    [[ ! -d $folder ]] || return 0
    mirror=$("$root/scripts/lib/debian-mirror")
    [[ $mirror ]] || die "apt here knows no Debian mirror"

    say "Installing Debian $suite in $folder"
    rm -rf --one-file-system "$draft"
    mkdir -p "$draft"
    quietly contained debootstrap --variant=minbase --force-check-gpg "$suite" "$draft" "$mirror"
    apt-config dump | sed -nE '/^Acquire::(https?::|Check-|Languages )/p' \
        >"$draft/etc/apt/apt.conf.d/50host"
    echo force-unsafe-io >"$draft/etc/dpkg/dpkg.cfg.d/no-fsync"
    rm -f "$draft"/var/cache/apt/archives/*.deb
    find "$draft/var/lib/apt/lists" -type f -delete
    mv -T "$draft" "$folder"
}

provide_minimal_debian() {
    provide_debian bookworm "$minimal_debian"
}
