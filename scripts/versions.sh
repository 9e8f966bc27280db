# shellcheck shell=sh disable=SC2034
# The supported versions of PostgreSQL, which META.json states. Source it from the repository's root.
# The range begins after 15.0 because that release calls InitMaterializedSRF by another name.
read -r oldest_major oldest_minor first_unsupported_major <<END
$(sed -nE 's/.*"PostgreSQL": ">= ([0-9]+)\.([0-9]+)\.0, < ([0-9]+)\.0\.0".*/\1 \2 \3/p' META.json)
END
newest_major=$((${first_unsupported_major:?META.json gives no range of versions} - 1))
supported_versions="$oldest_major.$oldest_minor to $newest_major"

is_supported_major() { [ "${1:-0}" -ge "$oldest_major" ] && [ "$1" -le "$newest_major" ]; }

# Takes what `pg_config --version` prints. A beta or a release candidate has no minor version.
is_supported_version() {
  read -r major minor <<END
$(echo "$1" | sed -nE 's/^[^0-9]*([0-9]+)(\.([0-9]+))?.*/\1 \3/p')
END
  is_supported_major "$major" && { [ "$major" -gt "$oldest_major" ] || [ "${minor:-0}" -ge "$oldest_minor" ]; }
}
