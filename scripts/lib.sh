# Shared by scripts/test, examples/demo.sh and .ci/run, which source it from the project's root.

PYTHON=${PYTHON:-python3}
export PIP_DISABLE_PIP_VERSION_CHECK=1

step() {
    printf '\n== %s\n' "$*"
}

# venv FOLDER REQUIREMENT...
venv() (
    folder=$1
    shift
    [ -x "$folder/bin/pip" ] || "$PYTHON" -m venv "$folder"
    "$folder/bin/pip" install --quiet "$@"
)

# make_venv FOLDER SALT_LINE
make_venv() {
    step "Installing Salt $2 into $1"
    venv "$1" "salt>=$2,<$(($2 + 1))"
}

# Leaves one wheel in .build/wheel. The dev profile builds quickest, and shares its work with `cargo test`.
build_wheel() {
    if ! command -v cargo >/dev/null; then
        echo "cargo is not on PATH. Install Rust from https://rustup.rs and try again." >&2
        exit 2
    fi
    step "Building the wheel"
    venv .build/tools 'maturin>=1.7,<2'
    rm -rf .build/wheel
    .build/tools/bin/maturin build --profile dev --features testing --compatibility linux --out .build/wheel
}

# install_wheel FOLDER EXTRA
install_wheel() (
    wheel=$(echo .build/wheel/*.whl)
    # The version does not change between builds, so pip would otherwise keep the last one.
    "$1/bin/pip" install --quiet --force-reinstall --no-deps "$wheel"
    "$1/bin/pip" install --quiet "${wheel}[$2]"
)
