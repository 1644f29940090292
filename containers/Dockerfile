# One target for each command, and `controller` for the controller and the helper commands.
# The libraries pile up in three layers, so a node pulls each, and torch above all, only once.
# BASE is a Debian or Ubuntu image whose python3 is 3.11 to 3.13.
ARG BASE=debian:bookworm-slim

# Empty unless given with --build-context: a CPU wheel of torch, and lid.176.ftz.
FROM scratch AS wheels
FROM scratch AS models

FROM ${BASE} AS python
RUN apt-get update \
 && apt-get install -y --no-install-recommends python3-venv ca-certificates \
 && rm -rf /var/lib/apt/lists/* \
 && python3 -m venv /opt/paratune
COPY containers/with-ca.sh /usr/local/bin/with-ca
COPY constraints.txt /opt/paratune/
ENV PATH=/opt/paratune/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 \
    PIP_CONSTRAINT=/opt/paratune/constraints.txt

FROM python AS compiled
RUN apt-get update \
 && apt-get install -y --no-install-recommends python3-dev g++ make cmake zlib1g-dev \
    libboost-program-options-dev libboost-system-dev libboost-thread-dev libboost-test-dev
COPY containers/build-lmplz.sh /
RUN --mount=type=secret,id=ca with-ca /build-lmplz.sh /opt/paratune "$PIP_CONSTRAINT"
# fastText compiles for the build machine's own CPU, and would then crash on an older node.
COPY containers/portable-cxx.sh /
RUN --mount=type=secret,id=ca CC=/portable-cxx.sh CXX=/portable-cxx.sh \
    with-ca pip wheel --no-deps --wheel-dir /compiled fasttext
RUN --mount=type=secret,id=ca with-ca pip wheel --no-deps --wheel-dir /compiled kenlm

FROM python AS requirements
COPY pyproject.toml containers/split_requirements.py /
RUN python /split_requirements.py /pyproject.toml /requirements

FROM python AS package
COPY pyproject.toml README.md LICENSE /source/
COPY cli /source/cli
COPY pipelines /source/pipelines
COPY k8s /source/k8s
RUN --mount=type=secret,id=ca with-ca pip install --no-deps --prefix /package /source

FROM python AS scoring-libraries
COPY --from=requirements /requirements/scoring.txt /opt/paratune/
RUN --mount=type=secret,id=ca with-ca pip install -r /opt/paratune/scoring.txt
# Only /tmp and /data are written, so the root may be read-only and the user any number.
ENV HOME=/tmp USER=paratune NUMBA_CACHE_DIR=/tmp/numba PARATUNE_CACHE=/opt/paratune/cache
WORKDIR /data

FROM scoring-libraries AS helper-libraries
COPY --from=requirements /requirements/helpers.txt /opt/paratune/
RUN --mount=type=secret,id=ca with-ca pip install -r /opt/paratune/helpers.txt
COPY --from=compiled /opt/paratune/bin/lmplz /opt/paratune/bin/build_binary /opt/paratune/bin/

FROM helper-libraries AS model-libraries
# By default pip takes torch with CUDA. A CPU build comes from this index, or from `wheels`.
ARG TORCH_INDEX
RUN --mount=type=secret,id=ca --mount=type=bind,from=wheels,target=/wheels \
    with-ca pip install --find-links /wheels ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch
COPY --from=requirements /requirements/models.txt /opt/paratune/
RUN --mount=type=secret,id=ca --mount=type=bind,from=compiled,source=/compiled,target=/compiled \
    with-ca pip install --find-links /compiled -r /opt/paratune/models.txt
# Some clusters mount the GPU's driver here.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility LD_LIBRARY_PATH=/usr/local/nvidia/lib64

FROM scoring-libraries AS score
COPY --from=package /package /opt/paratune
USER 65532:65532
VOLUME /tmp
ENTRYPOINT ["paratune", "score"]

FROM helper-libraries AS controller
COPY --from=package /package /opt/paratune
USER 65532:65532
VOLUME /tmp
ENTRYPOINT ["paratune"]

FROM model-libraries AS stage
COPY --from=package /package /opt/paratune
# This verifies the identifier from `models`, or else downloads it.
RUN --mount=type=secret,id=ca --mount=type=bind,from=models,target=/models \
    mkdir "$PARATUNE_CACHE" \
 && find /models -name lid.176.ftz -exec cp {} "$PARATUNE_CACHE" \; \
 && with-ca python -c "from paratune.cleaning.langid import default_model; default_model()" \
 && chmod a+r "$PARATUNE_CACHE"/*
USER 65532:65532
VOLUME /tmp

FROM stage AS clean
ENTRYPOINT ["paratune", "clean"]

FROM stage AS backtranslate
ENTRYPOINT ["paratune", "backtranslate"]

FROM stage AS train
ENTRYPOINT ["paratune", "train"]

FROM stage AS finetune
ENTRYPOINT ["paratune", "finetune"]

FROM stage AS decode
ENTRYPOINT ["paratune", "decode"]

FROM stage AS rerank
ENTRYPOINT ["paratune", "rerank"]
