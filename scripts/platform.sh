# What differs in Git Bash on Windows. The other scripts source this.
case $OSTYPE in
msys* | cygwin*)
    bin=.venv/Scripts
    system_python=python  # python3 is often only a link to the Microsoft Store
    export PYTHONUTF8=1  # Git Bash's terminal is a pipe, for which Python would use a code page
    ;;
*)
    bin=.venv/bin
    system_python=python3
    ;;
esac
