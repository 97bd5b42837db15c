# Prints the whole answer to a CONNECT, whose body curl would hide.
exec 3<>/dev/tcp/127.0.0.1/3128
printf 'CONNECT %s HTTP/1.1\r\nHost: %s\r\n\r\n' "$1" "$1" >&3
cat <&3
