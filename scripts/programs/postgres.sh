# PostgreSQL with pgvector, in $1/server. storetest.StartServer runs it.
# It refuses to run as root, and no other user can read root's home, so root installs it in /opt.
mkdir -p "$1"
prefix=$1/server
if [ "$(id -u)" = 0 ]; then
  prefix=/opt/magpie-test-postgres
  rm -rf "$prefix"
  ln -s "$prefix" "$1/server"
fi
umask 022
micromamba create -y -q -p "$prefix" -c conda-forge postgresql=18.6 pgvector=0.8.1
