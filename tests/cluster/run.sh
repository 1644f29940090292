#!/usr/bin/env bash
# Builds the CPU images and tests them, alone and in a cluster. Arguments go to pytest.
# The cluster is the one in TEST_KUBECONFIG (see docs/kubernetes.md), or else a throwaway one from
# the scripts in ../shared/lab. No default kubeconfig is ever used.
set -euo pipefail
cd "$(dirname "$0")/../.."
export PATH=$PWD/.venv/bin:$PATH
lab=$(realpath -m ../shared/lab) registry=${REGISTRY:-localhost} tag=test
images=("$registry"/paratune-{score,controller,clean,backtranslate,train,finetune,decode,rerank,marian}:$tag)
settings=("TEST_IMAGE=$registry/paratune-controller:$tag" "PATH=$PATH" CI=true)

build() {
    if [[ -z ${TORCH_INDEX:-}${WHEELS:-} ]]; then
        pip download --quiet --no-deps --constraint constraints.txt --dest wheels torch
        compgen -G 'wheels/torch-*+cpu*' >/dev/null ||
            { echo "pip found no CPU build of torch. Set TORCH_INDEX or WHEELS." >&2; exit 2; }
        export WHEELS=wheels
    fi
    make images REGISTRY="$registry" TAG=$tag ${PARATUNE_DATA:+"MODELS=$PARATUNE_DATA/models"} "$@"
}

if [[ -n ${TEST_KUBECONFIG:-} ]]; then
    : "${TEST_STORAGE:?name a file with the AWS_* variables of an S3 server that has a bucket called test}"
    : "${TEST_LOAD:?give the command that brings an image to the cluster, such as: docker push}"
    build
    for image in "${images[@]}"; do $TEST_LOAD "$image"; done
    env "${settings[@]}" "TEST_RUN=${TEST_RUN:-docker run --rm}" pytest tests/cluster "$@"
elif [[ -d $lab ]]; then
    "$lab/base-image.sh"
    build BUILD="$lab/infra.sh build"
    [[ -z ${BUILD_ONLY:-} ]] || exit 0
    env "${settings[@]}" "TEST_RUN=$lab/infra.sh run" pytest tests/cluster/test_images.py
    trap '"$lab/cluster-down.sh"' EXIT
    "$lab/cluster-up.sh"
    storage=$("$lab/s3-up.sh" --cluster)
    (   # in one archive, so that the shared layers are copied once
        source "$lab/common.sh"
        set_node
        podman "${STORE[@]}" save --quiet --multi-image-archive "${images[@]}" | node_ctr images import -
    )
    # shellcheck disable=SC2016  # these are the variables inside the cluster's network
    "$lab/infra.sh" exec env "${settings[0]}" CI=true "TEST_STORAGE=$storage" \
        sh -c 'TEST_KUBECONFIG=$KUBECONFIG pytest tests/cluster --ignore tests/cluster/test_images.py "$@"' - "$@"
else
    echo "Name a cluster for the tests with TEST_KUBECONFIG. See docs/kubernetes.md." >&2
    exit 2
fi
