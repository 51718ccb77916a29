#!/usr/bin/env bash
# Dovecot 2.3, an IMAP server. Its module folder is compiled in, so it is installed system-wide.
export DEBIAN_FRONTEND=noninteractive
apt-get -o DPkg::Lock::Timeout=300 update
apt-get -o DPkg::Lock::Timeout=300 install -y --no-install-recommends 'dovecot-imapd=1:2.3.*'
mkdir -p "$1/bin"
ln -s /usr/sbin/dovecot "$1/bin/dovecot"
