# node-napcat-ts, a client written against the real NapCat.
npm install --prefix "$1" --ignore-scripts --no-audit --no-fund --no-update-notifier node-napcat-ts@0.4.25
