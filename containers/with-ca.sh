#!/bin/sh
# Runs a build command that trusts the optional "ca" secret, for networks that re-sign TLS.
if [ -s /run/secrets/ca ]; then
    export PIP_CERT=/run/secrets/ca SSL_CERT_FILE=/run/secrets/ca
fi
exec "$@"
