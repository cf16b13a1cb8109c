#!/bin/sh
# Answers --version and a request to disassemble alike.
echo NOP
