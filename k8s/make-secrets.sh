#!/bin/sh
# Writes random secrets into common/*.env, which git ignores. Files that exist are left alone.
set -eu
cd "$(dirname "$0")/common"
umask 077
random() { od -An -N"$1" -tx1 /dev/urandom | tr -d ' \n'; }

[ -e store.env ] || printf 'AWS_ACCESS_KEY_ID=%s\nAWS_SECRET_ACCESS_KEY=%s\n' "$(random 10)" "$(random 20)" > store.env
[ -e service.env ] || printf 'SIGMAR_TOKEN=%s\nPGPASSWORD=%s\n' "$(random 32)" "$(random 24)" > service.env
[ -e ray.env ] || printf 'auth_token=%s\n' "$(random 32)" > ray.env
