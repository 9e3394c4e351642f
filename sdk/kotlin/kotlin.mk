# The Kotlin library, on the JVM. It needs micromamba, and Android's org.json from Debian's libandroid-json-java.

KOTLIN_TOOLS ?= $(CURDIR)/.kotlin
ANDROID_JSON ?= /usr/share/java/com.android.json.jar
KOTLIN_RUN := JAVA_OPTS="-Xmx1g -XX:TieredStopAtLevel=1 -XX:+UseSerialGC" micromamba run --prefix $(KOTLIN_TOOLS)
KOTLIN_SOURCES := $(shell find sdk/kotlin/src -name '*.kt')

.PHONY: test-kotlin lint-kotlin

# The tests' file names keep them out of plain pytest, so nothing here can be skipped for want of a compiler.
test-kotlin: build/kotlin/driver.jar .venv/dev-installed
	JAVA=$(KOTLIN_TOOLS)/bin/java ANDROID_JSON=$(ANDROID_JSON) OMP_NUM_THREADS=1 $(BIN)/pytest \
		tests/integration/kotlin/check_*.py

lint-kotlin: $(KOTLIN_TOOLS)/installed
	$(KOTLIN_RUN) ktlint --relative 'sdk/kotlin/**/*.kt'

# The library, LiteRT's adapter and the tests' driver. Android has no more than Java 8's classes at API 24.
build/kotlin/driver.jar: $(KOTLIN_SOURCES) $(ANDROID_JSON) $(KOTLIN_TOOLS)/installed
	$(KOTLIN_RUN) kotlinc -Werror -Xexplicit-api=strict -Xjdk-release=8 -include-runtime -no-reflect \
		-classpath $(ANDROID_JSON) -d $@ $(KOTLIN_SOURCES)

$(KOTLIN_TOOLS)/installed:
	micromamba create --quiet --yes --prefix $(KOTLIN_TOOLS) --channel conda-forge kotlin=2.3.20 ktlint=1.8.0
	touch $@
