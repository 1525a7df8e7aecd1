#!/bin/sh
# Gives ssh the login password from the environment, and answers no other question.
case "$1" in
  *assword*) printf '%s\n' "$KUBEWRIGHT_ASKPASS_ANSWER" ;;
  *) exit 1 ;;
esac
