# shellcheck shell=bash
# Where the servers from conda-forge are kept.

# Root runs the servers as "nobody", who cannot enter root's home.
if ((EUID == 0)); then
    TOOLS_DIR=${DBFERRY_TOOLS:-/var/tmp/dbferry-tools-0}
else
    TOOLS_DIR=${DBFERRY_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/dbferry-tools}
fi
export TOOLS_DIR
