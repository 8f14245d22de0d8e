# What the scripts that build for other targets share. They source it in the project's root.

# Makes Rust's standard library for a target available to Cargo. With `check` after the target, the library need only
# serve `cargo check`.
#
# Without micromamba, rustup adds it. With micromamba it comes from conda-forge into target/sysroots, as a package if
# there is one for the target and this version, and otherwise as sources that are compiled here.
need_rust_target() {
    local target=$1
    local sysroot=$PWD/target/sysroots/$target
    local version
    version=$(rustc --version | cut -d ' ' -f 2)
    if [ -d "$(rustc --print target-libdir --target "$target")" ]; then
        return
    elif ! command -v micromamba >/dev/null; then
        rustup target add "$target"
        return
    elif [ ! -e "$sysroot/$version" ]; then
        rm -rf "$sysroot"
        from_conda_forge "$sysroot" "rust-std-$target=$version" 2>/dev/null ||
            compile_standard_library "$target" "$sysroot" "$version" "${2:-build}"
        touch "$sysroot/$version"
    fi
    set_for_target "$target" RUSTFLAGS "--sysroot $sysroot"
}

# Sets one of Cargo's settings for a target. Takes the target, the setting and its value.
set_for_target() {
    local name=${1^^}
    export "CARGO_TARGET_${name//-/_}_$2=$3"
}

# Installs one package in a folder.
from_conda_forge() {
    micromamba create --quiet --yes --no-deps --prefix "$1" -c conda-forge "$2" >&2
}

# Takes the target, the sysroot, Rust's version, and Cargo's command: build or check.
compile_standard_library() {
    local work libraries=$2/lib/rustlib/$1/lib
    work=$(mktemp -d)
    from_conda_forge "$work/source" "rust-src=$3"
    RUSTC_BOOTSTRAP=1 RUSTFLAGS=-Zforce-unstable-if-unmarked cargo "$4" --quiet --release --target "$1" \
        --manifest-path "$work/source/lib/rustlib/src/rust/library/sysroot/Cargo.toml" \
        --features backtrace --target-dir "$work/build"
    mkdir -p "$libraries"
    find "$work/build/$1/release/deps" -regex '.*\.\(rlib\|rmeta\)' -exec cp {} "$libraries" \;
    rm -rf "$work"
}

# Builds target/debug/scriptlift for this machine, with the features that `cargo test --workspace` has built already.
build_own_command() {
    cargo build --quiet --locked --workspace --bins --examples
}

# Starts Wine with its files in target/wine. End it with `wineserver -k`.
start_wine() {
    # The overrides keep Wine from offering to download its .NET and its browser.
    export WINEPREFIX=$PWD/target/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml=;winedbg.exe=' LC_ALL=C.UTF-8
    mkdir -p "$WINEPREFIX/bin"
    cc -shared -fPIC tests/cross/wine-thread-exit.c -o "$WINEPREFIX/thread-exit.so"
    printf '#!/bin/sh\nLD_PRELOAD="%s" exec "%s" "$@"\n' "$WINEPREFIX/thread-exit.so" "$(command -v wine)" \
        >"$WINEPREFIX/bin/wine"
    chmod +x "$WINEPREFIX/bin/wine"
    PATH=$WINEPREFIX/bin:$PATH
    # Without a server that stays, each start takes seconds.
    wineserver --persistent &>/dev/null || true
    wineboot &>/dev/null

    # Rust takes random numbers from a DLL that Wine 8 lacks. An older function does the same.
    local system=$WINEPREFIX/drive_c/windows/system32
    if [ ! -e "$system/bcryptprimitives.dll" ]; then
        printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$system/bcryptprimitives.def"
        x86_64-w64-mingw32-gcc-posix -shared "$system"/bcryptprimitives.def -o "$system/bcryptprimitives.dll"
    fi
}
