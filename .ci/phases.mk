# The phases of .ci/run. Each starts as soon as those after its colon have passed, so that two cores
# stay busy while another phase waits for the network or for the cluster.
# make hands each phase's name and lines to .ci/phase.
SHELL := .ci/phase
.SHELLFLAGS = $@
.ONESHELL:
APT := apt-get install -y -qq --no-install-recommends

venv:
	make .venv/bin/pip

compilers:
	apt-get update -qq
	$(APT) g++ make cmake curl zlib1g-dev libboost-{program-options,system,thread,test}-dev >/dev/null

servers:
	micromamba create -y -q -p "$$CI_WORK/s3" -c conda-forge \
		seaweedfs=4.18 minio-server=2025.01.20.14.49.07
	npm install --silent --prefix "$$CI_WORK" azurite@3.35.0

# Only one apt may run at a time, so this also installs what the lab's scripts would ask for.
programs: compilers
	$(APT) chromium mmdebstrap buildah podman runc catatonit containerd \
		containernetworking-plugins iproute2 iptables openssl \
		libreoffice-calc-nogui poppler-utils gettext >/dev/null

wheels: venv compilers
	make build/compiled/.wheels

lmplz: venv compilers
	make lmplz

# The demo comes before the development tools and the extras, since a new user has none of them.
demo: wheels lmplz
	make demo

install: demo
	make install comet

check: install
	make check

# The dash lets the long tests run after a failure here, which the summary still counts.
test: install servers programs
	-make test

test-long: test
	make test-long

# The smallest image needs nothing that is compiled, so the layers that all images share start early.
first-image: venv programs
	ONLY=build IMAGES=score PRECOMPILED= tests/cluster/run.sh

images: first-image wheels lmplz
	ONLY=build WHEELS=wheels tests/cluster/run.sh

test-images: images install
	ONLY=images tests/cluster/run.sh

test-cluster: images install servers
	ONLY=cluster tests/cluster/run.sh
