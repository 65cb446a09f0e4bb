"""What common programs do, by their names in lower case."""

SHELLS = {"sh", "bash", "zsh", "dash", "ash", "ksh", "fish", "pwsh", "powershell", "cmd"}
# These run another command, which is found among their arguments.
RUNNERS = {
    *("sudo", "doas", "su", "runuser", "env", "time", "timeout", "gtimeout", "nice", "ionice", "nohup", "setsid"),
    *("command", "builtin", "exec", "eval", "xargs", "parallel", "find", "fd", "stdbuf", "unbuffer", "flock", "watch"),
    *("busybox", "chroot", "nsenter", "docker", "docker-compose", "podman", "kubectl", "oc", "ssh", "sshpass", "wsl"),
    *("npx", "bunx", "uvx", "nix-shell", "rtk"),
}
# These print the files that they are given.
PRINTERS = {
    *("cat", "gcat", "nl", "head", "tail", "less", "more", "bat", "batcat", "tac", "pr", "get-content", "gc", "type"),
    *("zcat", "gzcat", "bzcat", "xzcat", "zstdcat", "lz4cat", "zless", "zmore", "pygmentize", "glow", "xmllint"),
    *("xxd", "od", "hexdump", "iconv", "base64", "cut", "column", "expand", "fold", "paste"),
}
# Their first operand is a script, and the others are files.
SCRIPTED = {"sed", "gsed", "awk", "gawk", "mawk", "perl", "jq", "gojq", "yq"}
COMPRESSORS = {"gzip", "gunzip", "pigz", "bzip2", "bunzip2", "xz", "unxz", "zstd", "unzstd", "lz4", "brotli"}
ARCHIVERS = {"unzip", "tar", "gtar", "bsdtar", "7z", "7za"}
# These have a subcommand `cat`.
STORES = {"hg", "svn", "sl", "fossil", "gsutil", "gcloud", "rclone", "mc", "hdfs", "hadoop", "systemctl"}
SEARCHERS = {"grep", "egrep", "fgrep", "ggrep", "zgrep", "ugrep", "rg", "ag", "ack", "select-string", "sls", "findstr"}
COMPARERS = {"diff", "colordiff", "wdiff", "dwdiff", "sdiff", "icdiff", "difft", "delta"}
INTERPRETERS = {"python", "py", "node", "bun", "ruby", "php"}
# What comes out of these is still the file that went in.
SLICERS = {
    *PRINTERS,
    *SCRIPTED,
    *COMPRESSORS,
    *("tr", "tee", "dos2unix", "select-object", "select", "out-string", "out-host", "foreach-object", "foreach", "%"),
}
KNOWN = {
    *(*SHELLS, *PRINTERS, *SCRIPTED, *COMPRESSORS, *ARCHIVERS, *STORES, *SEARCHERS, *COMPARERS, *INTERPRETERS),
    *("git", "dd"),
}

OPTIONS_WITH_VALUE = {
    name: options.split()
    for names, options in {
        "git": "-c -C --git-dir --work-tree --namespace --config-env -L",
        "head tail": "-n -c --lines --bytes",
        "nl": "-b -n -s -v -w",
        "bat batcat": "-l -r --language --line-range --style --color --paging",
        "get-content gc type": "-TotalCount -Head -First -Tail -Last -Encoding",
        "awk gawk mawk": "-F -v",
        "jq gojq yq": "--indent -o",
        "cut": "-b -c -d -f",
        "column fold expand": "-s -w",
        "iconv": "-f -t",
        "xxd od hexdump": "-l -s -n -N -j -t -A",
        "grep egrep rg": "-A -B -C -m",
        "make": "-C -f",
        "powershell pwsh": "-ExecutionPolicy",
    }.items()
    for name in names.split()
}
