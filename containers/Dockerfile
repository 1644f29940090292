# There is one target for each stage's command, `controller` for the Kubernetes controller and the
# helper commands, and `marian`. Each image's libraries extend those of a smaller one, so a node
# pulls each layer only once. BASE is a Debian or Ubuntu image whose python3 is 3.11 to 3.13.
ARG BASE=debian:bookworm-slim

# These folders are empty unless --build-context supplies them. `wheels` may hold a CPU wheel of
# torch, `models` may hold lid.176.ftz, and `precompiled` may hold what `make compiled` writes.
FROM scratch AS wheels
FROM scratch AS models
FROM scratch AS precompiled

FROM ${BASE} AS python
RUN apt-get update \
 && apt-get install -y --no-install-recommends python3-venv ca-certificates \
 && rm -rf /var/lib/apt/lists/* \
 && python3 -m venv /opt/paratune
COPY containers/bin/ /usr/local/bin/
COPY constraints.txt /opt/paratune/
ENV PATH=/opt/paratune/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 \
    PIP_CONSTRAINT=/opt/paratune/constraints.txt

FROM python AS compiled
COPY containers/compile.sh /
COPY --from=precompiled / /compiled/
RUN --mount=type=secret,id=ca test -x /compiled/lmplz || { \
    apt-get update \
 && apt-get install -y --no-install-recommends python3-dev g++ make cmake zlib1g-dev \
    libboost-program-options-dev libboost-system-dev libboost-thread-dev libboost-test-dev \
 && with-ca /compile.sh wheels pip "$PIP_CONSTRAINT" /compiled \
 && with-ca /compile.sh programs pip "$PIP_CONSTRAINT" /compiled; }

FROM python AS requirements
COPY pyproject.toml containers/split_requirements.py /
RUN python /split_requirements.py /pyproject.toml /requirements

FROM python AS package
COPY pyproject.toml README.md LICENSE /source/
COPY cli /source/cli
COPY pipelines /source/pipelines
COPY k8s /source/k8s
# numba's cache is valid only for sources with the same modification time. Layers drop fractions
# of a second, so the files with compiled functions get a whole number.
RUN --mount=type=secret,id=ca with-ca pip install --no-deps --prefix /package /source \
 && grep -rl --include='*.py' '^@compiled' /package | xargs touch --date=@1000000000

FROM python AS scoring-libraries
COPY --from=requirements /requirements/scoring.txt /opt/paratune/
RUN --mount=type=secret,id=ca install-libraries -r /opt/paratune/scoring.txt
# A container writes only to /tmp and /data, so it runs on a read-only root and as any user.
ENV HOME=/tmp USER=paratune NUMBA_CACHE_DIR=/tmp/numba NUMBA_CPU_NAME=generic
WORKDIR /data

FROM scoring-libraries AS helper-libraries
COPY --from=requirements /requirements/helpers.txt /opt/paratune/
RUN --mount=type=secret,id=ca install-libraries -r /opt/paratune/helpers.txt
COPY --from=compiled /compiled/lmplz /compiled/build_binary /opt/paratune/bin/

FROM helper-libraries AS text-libraries
COPY --from=requirements /requirements/text.txt /opt/paratune/
RUN --mount=type=secret,id=ca --mount=type=bind,from=compiled,source=/compiled,target=/compiled \
    install-libraries --find-links /compiled -r /opt/paratune/text.txt kenlm
# Some clusters mount the GPU's driver in /usr/local/nvidia.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    PATH=$PATH:/usr/local/nvidia/bin

# buildah's cache ignores the content of a mount, so it would reuse the CPU layer in a CUDA build.
# Copying this list of the wheels into the next stage tells the two builds apart.
FROM python AS wheel-list
COPY --from=wheels / /wheels/
RUN ls /wheels > /wheels.txt

FROM text-libraries AS model-libraries
# By default pip takes torch with CUDA. A CPU build comes from this index, or from `wheels`.
ARG TORCH_INDEX
COPY --from=wheel-list /wheels.txt /opt/paratune/
RUN --mount=type=secret,id=ca --mount=type=bind,from=wheels,target=/wheels \
    install-libraries --find-links /wheels ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch
COPY --from=requirements /requirements/models.txt /opt/paratune/
# On a GPU, CTranslate2 needs cuBLAS 12. torch brings it only if it is built for CUDA 12.
# torch.compile needs a C compiler and Python's headers there, since Triton builds code at run time.
RUN --mount=type=secret,id=ca install-libraries -r /opt/paratune/models.txt \
 && if python -c "import torch; exit((torch.version.cuda or '12.').startswith('12.'))"; then \
    install-libraries --no-deps nvidia-cublas-cu12==12.9.3.13; fi \
 && if python -c "import torch; exit(not torch.version.cuda)"; then \
    apt-get update \
 && apt-get install -y --no-install-recommends gcc libc6-dev python3-dev \
 && rm -rf /var/lib/apt/lists/*; fi

FROM text-libraries AS marian-libraries
COPY --from=requirements /requirements/marian.txt /opt/paratune/
RUN --mount=type=secret,id=ca install-libraries -r /opt/paratune/marian.txt

# This stage verifies the language identifier from `models`, or else downloads it.
FROM scoring-libraries AS identifier
COPY --from=package /package /opt/paratune
RUN --mount=type=secret,id=ca --mount=type=bind,from=models,target=/models \
    mkdir /identifier \
 && find /models -name lid.176.ftz -exec cp {} /identifier \; \
 && PARATUNE_CACHE=/identifier with-ca python -c \
    "from paratune.cleaning.langid import default_model; default_model()" \
 && chmod a+r /identifier/*

# Running the reranker once fills numba's cache. The two candidates differ in length, and neither
# copies the source. MERT would otherwise have nothing to search, and would not be compiled.
FROM text-libraries AS reranker
COPY --from=package /package /opt/paratune
RUN echo a b c d > a && echo a b c e f > b && echo w x y z > source \
 && paratune rerank pool a b --src source --consensus --out list \
 && paratune rerank tune --nbest list --ref b --method mert --no-verdict --out weights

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

# The entry point is Marian's own command line. The image also holds paratune, without torch, for
# the steps that use --engine marian.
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
