# One target for each command, `controller` for the controller and the helpers, and `marian`.
# The libraries pile up in shared layers, so a node pulls each, and torch above all, only once.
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
# numba's cache goes by these files' times, which must come through the layers unchanged.
RUN grep -rl --include='*.py' '^@compiled' /package | xargs touch --date=@1000000000

FROM python AS scoring-libraries
COPY --from=requirements /requirements/scoring.txt /opt/paratune/
RUN --mount=type=secret,id=ca with-ca pip install -r /opt/paratune/scoring.txt
# Only /tmp and /data are written, so the root may be read-only and the user any number.
ENV HOME=/tmp USER=paratune NUMBA_CACHE_DIR=/tmp/numba NUMBA_CPU_NAME=generic
WORKDIR /data

FROM scoring-libraries AS helper-libraries
COPY --from=requirements /requirements/helpers.txt /opt/paratune/
RUN --mount=type=secret,id=ca with-ca pip install -r /opt/paratune/helpers.txt
COPY --from=compiled /opt/paratune/bin/lmplz /opt/paratune/bin/build_binary /opt/paratune/bin/

FROM helper-libraries AS text-libraries
COPY --from=requirements /requirements/text.txt /opt/paratune/
RUN --mount=type=secret,id=ca --mount=type=bind,from=compiled,source=/compiled,target=/compiled \
    with-ca pip install --find-links /compiled -r /opt/paratune/text.txt
# Some clusters mount the GPU's driver here.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    PATH=$PATH:/usr/local/nvidia/bin

# buildah's cache does not look into a mount, and would hand a CUDA build the CPU's layer.
FROM python AS wheel-list
COPY --from=wheels / /wheels/
RUN ls /wheels > /wheels.txt

FROM text-libraries AS model-libraries
# By default pip takes torch with CUDA. A CPU build comes from this index, or from `wheels`.
ARG TORCH_INDEX
COPY --from=wheel-list /wheels.txt /opt/paratune/
RUN --mount=type=secret,id=ca --mount=type=bind,from=wheels,target=/wheels \
    with-ca pip install --find-links /wheels ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch
COPY --from=requirements /requirements/models.txt /opt/paratune/
RUN --mount=type=secret,id=ca with-ca pip install -r /opt/paratune/models.txt
# CTranslate2 needs an older cuBLAS than torch brings.
RUN --mount=type=secret,id=ca python -c "import torch; exit(bool(torch.version.cuda))" \
 || with-ca pip install --no-deps nvidia-cublas-cu12==12.9.3.13

FROM text-libraries AS marian-libraries
COPY --from=requirements /requirements/marian.txt /opt/paratune/
RUN --mount=type=secret,id=ca with-ca pip install -r /opt/paratune/marian.txt

# This verifies the language identifier from `models`, or else downloads it.
FROM scoring-libraries AS identifier
COPY --from=package /package /opt/paratune
RUN --mount=type=secret,id=ca --mount=type=bind,from=models,target=/models \
    mkdir /identifier \
 && find /models -name lid.176.ftz -exec cp {} /identifier \; \
 && PARATUNE_CACHE=/identifier with-ca python -c \
    "from paratune.cleaning.langid import default_model; default_model()" \
 && chmod a+r /identifier/*

# Running the reranker once compiles it. With candidates of one length, MERT would not search.
FROM text-libraries AS reranker
COPY --from=package /package /opt/paratune
RUN echo a b c d > a && echo a b c e f > b \
 && paratune rerank pool a b --src a --consensus --out list \
 && paratune rerank tune --nbest list --ref b --out weights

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

# Marian's own command line. It has paratune too, without torch, for steps with --engine marian.
FROM marian-libraries AS marian
COPY --from=package /package /opt/paratune
COPY --from=identifier /identifier /opt/paratune/share/paratune
USER 65532:65532
VOLUME /tmp
ENTRYPOINT ["pymarian"]

FROM model-libraries AS stage
COPY --from=package /package /opt/paratune
COPY --from=identifier /identifier /opt/paratune/share/paratune
COPY --from=reranker /tmp/numba /opt/paratune/share/paratune/numba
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
