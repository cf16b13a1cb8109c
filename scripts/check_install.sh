#!/usr/bin/env bash
# Installs warplens into a fresh virtual environment outside the checkout, and uses it there.
# usage: check_install.sh WHEEL | --git
# --git builds this checkout's last commit from its git URL, which takes minutes.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")

fail() {
  echo "check_install: $*" >&2
  exit 1
}

(($# == 1)) || fail "usage: check_install.sh WHEEL | --git"
if [[ $1 == --git ]]; then
  source="git+file://$root@$(git -C "$root" rev-parse HEAD)"
  # As `make` compiles, so that ccache serves.
  export CXX=${CXX:-c++} CMAKE_ARGS=${CMAKE_ARGS--DWARPLENS_WERROR=ON}
else
  source=$(realpath -e "$1")
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp "$root/examples/recorded/tiles_racy.wlt" .
python3 -m venv venv
venv/bin/pip install --quiet --disable-pip-version-check "$source"

# The environment is not activated, and no variable says where anything is.
bare() { env -i PATH=/usr/bin:/bin "$@"; }

bare venv/bin/warplens doctor --no-gpu

status=0
bare venv/bin/warplens analyze data-race tiles_racy.wlt >report.txt || status=$?
cat report.txt
if ((status != 1)) || ! grep -q 'tma_race\.cu' report.txt; then
  fail "the demo's race was not found; the status was $status"
fi

bare venv/bin/python - <<'PYTHON'
import warplens

assert sum(1 for _ in warplens.read("tiles_racy.wlt")) > 0
with warplens.check(allow_no_kernel=True) as region:
    pass
assert region.ok
PYTHON
echo "check_install: $source works"
