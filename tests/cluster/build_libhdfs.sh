#!/bin/sh
# Usage: build_libhdfs.sh SOURCE_PACKAGE FOLDER. Compiles FOLDER/libhdfs.so against the JDK on the path.
set -eu
jdk=${JAVA_HOME:-$(java -XshowSettings:properties -version 2>&1 | sed -n 's/^ *java.home = //p')}
source=$2/source
mkdir -p "$source"
tar -xzf "$1" -C "$source" --strip-components=3 --wildcards '*/src/libhdfs/*'
cc -shared -fPIC -O1 -w -o "$2/libhdfs.so" "$source"/*.c "$source"/common/*.c "$source"/os/posix/*.c \
    -I"$source" -I"$source/include" -I"$source/os/posix" -I"$jdk/include" -I"$jdk/include/linux" \
    -L"$jdk/lib/server" -Wl,-rpath,"$jdk/lib/server" -ljvm -lpthread
