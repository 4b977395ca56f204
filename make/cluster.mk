# Shipping, and the tests on real clusters. What those tests need is fetched into $(CLUSTER).
DIST ?= dist
CLUSTER := build/cluster
QUIET_PIP := -m pip --quiet --disable-pip-version-check
CLUSTER_PYTEST := $(VENV)/bin/python -m pytest --override-ini addopts=--import-mode=importlib --durations=10
COPY_JAR := mvn --quiet --batch-mode org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy

.PHONY: dist test-cluster test-histories test-cluster-oldest test-without-hadoop cluster-parts lock-cluster

dist: install ## Build the wheel, main.py and a packed environment for spark-submit, in dist/
	PIP_DISABLE_PIP_VERSION_CHECK=1 $(VENV)/bin/python tools/dist.py $(DIST)

test-cluster: dist cluster-parts ## Test on standalone Spark, YARN, HDFS, S3, Hive, Delta, Iceberg, Airflow, nginx and Apache (needs Maven and apt)
	DECANT_DIST=$(DIST) $(CLUSTER_PYTEST) tests/cluster --ignore tests/cluster/tables
	PYTHONPATH=$(abspath $(CLUSTER)/spark) $(CLUSTER_PYTEST) tests/cluster/tables

test-histories: install $(CLUSTER)/jars/.done $(CLUSTER)/spark/.done ## Check 210 random histories of folders and tables against a model (needs Maven)
	PYTHONPATH=$(abspath $(CLUSTER)/spark) $(CLUSTER_PYTEST) --numprocesses 2 tests/cluster/tables/histories.py

test-cluster-oldest: ## Run the standalone and table tests on Python 3.10 and Spark 3.5 (needs Maven)
	$(MAKE) test-without-hadoop DIST=build/dist-oldest \
	    VENV=.venv-oldest LOCK=requirements/oldest.lock PYTHON="$$(tools/find_python.sh 3.10)"

# The Hadoop jars fit only the newest Spark.
test-without-hadoop: dist $(CLUSTER)/jars/.done
	DECANT_DIST=$(DIST) $(CLUSTER_PYTEST) tests/cluster/test_standalone.py tests/cluster/tables

cluster-parts: $(foreach part,jars airflow airflow2 tools spark libhdfs web-servers,$(CLUSTER)/$(part)/.done)

$(CLUSTER)/jars/.done: requirements/cluster-jars.txt
	rm -rf $(@D)
	grep '^[a-z]' $< | while read -r folder jar; do \
	    $(COPY_JAR) -Dartifact=$$jar -DoutputDirectory=$(@D)/$$folder </dev/null || exit; \
	done
	touch $@

$(CLUSTER)/airflow/.done: requirements/airflow.lock
$(CLUSTER)/airflow2/.done: requirements/airflow2.lock
$(CLUSTER)/tools/.done: requirements/cluster.lock
$(CLUSTER)/airflow/.done $(CLUSTER)/airflow2/.done $(CLUSTER)/tools/.done: | install
	$(VENV)/bin/python -m venv --clear $(@D)
	$(@D)/bin/python $(QUIET_PIP) install --no-deps --no-compile --requirement $(filter %.lock,$^)
	touch $@

$(CLUSTER)/spark/.done: requirements/cluster-spark.txt | install
	rm -rf $(@D)
	$(VENV)/bin/python $(QUIET_PIP) install --target $(@D) --requirement $<
	touch $@

$(CLUSTER)/libhdfs/.done: requirements/cluster-libhdfs.txt tests/cluster/build_libhdfs.sh $(CLUSTER)/tools/.done
	rm -rf $(@D)
	$(CLUSTER)/tools/bin/python $(QUIET_PIP) download --no-build-isolation --no-deps --dest $(@D) --requirement $<
	sh tests/cluster/build_libhdfs.sh $(@D)/*.tar.gz $(@D)
	touch $@

# Unpacking a Debian package needs no root.
$(CLUSTER)/web-servers/.done:
	rm -rf $(@D) && mkdir -p $(@D)
	cd $(@D) && apt-get download -qq nginx apache2-bin $$(apt-cache depends apache2-bin | grep -oE 'libapr(util)?1(t64)?$$')
	cd $(@D) && for package in *.deb; do dpkg-deb --extract $$package . && rm $$package; done
	touch $@

# Airflow 2.10 gets the libraries of its release day, and no pyspark: the operator only runs spark-submit.
lock-cluster: ## Resolve the cluster tests' lock files again; needs uv
	for name in airflow cluster; do \
	    uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
	        requirements/$$name.in -o requirements/$$name.lock || exit; \
	done
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
	    --exclude-newer 2025-02-11 --no-emit-package pyspark requirements/airflow2.in -o requirements/airflow2.lock
