#!/usr/bin/env bash
# Stands in for Python and its tools. It notes each call, and `-m venv` copies it into a venv.
echo "$(basename "$(dirname "$0")")/$(basename "$0")" >> calls
if [ "$1 $2" = "-m venv" ]; then
    mkdir -p "$3/$VENV_FOLDER"
    for tool in python pip pytest fcgym; do cp "$0" "$3/$VENV_FOLDER/$tool"; done
fi
