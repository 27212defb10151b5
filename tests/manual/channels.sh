# shellcheck shell=bash
script 'lab up grid:2x2'
spinet lab down
spinet lab up grid:2x4
block spinet_channel_open >whole
sed '/On n1 and n7/,$d; s/for (;;)/for (int i = 0; i < 4000; i++)/' whole >sender
sed -n '/On n1 and n7/,$p' whole >listener
common='struct spinet_channel *channel; char samples[512] = "";'
program_of sender "$common" ''
mv sample send
program_of listener "$common struct spinet_cycle cycle; const int64_t timeout_ns = PATIENCE_NS;
#define play(bytes, length, missing, late) return length != 512" 'return 1;'
on n7 ./sample &
listener=$!
while kill -0 "$listener" 2>/dev/null; do
	on n0 ./send
done
wait "$listener"
