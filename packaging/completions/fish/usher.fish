# Completion for usher.

# The operands that stand between the command and the cursor, as "COMMAND:COUNT".
function __usher_place
    set -l words (commandline -opc)
    set -l valued -u --user -C --cwd -e --env --env-file --timeout --grace --lifeline --log \
        --status-fd --id --writable --staged --test --dir --wait --chown --entry --sha256 --policy \
        --from --since --until --by --backend --key-file --give --pass-fd --root --depth --start --length --end-mark
    set -l operands 0
    set -l pending
    for word in $words[3..]
        if test -n "$pending"
            set pending
        else if contains -- $word $valued
            set pending $word
        else if not string match -q -- '-*' $word
            set operands (math $operands + 1)
        end
    end
    echo "$words[2]:$operands"
end

function __usher_at
    string match -qr -- "^($argv[1]):($argv[2])\$" (__usher_place)
end

function __usher_harnesses
    usher list 2>/dev/null | awk 'NR > 1 && /^[[:alnum:]._-]+ / { print $1 }'
end

complete -c usher -f

set -l first -c usher -n '__usher_at "|help" 0'
complete $first -a run -d 'Run a harness, as a member or as yourself'
complete $first -a attach -d 'Join a detached run'
complete $first -a job -d 'Run a harness unattended, then the tests'
complete $first -a stage -d 'Turn a long launch into a short line'
complete $first -a files -d 'Work on the files of a member'
complete $first -a connect -d 'Reach a port on the localhost of a member'
complete $first -a ps -d 'Show who is running what'
complete $first -a stop -d 'End runs'
complete $first -a enter -d 'Drop root at the entry of a container'
complete $first -a member -d 'Manage the accounts of members'
complete $first -a project -d 'Manage folders that members share'
complete $first -a install -d 'Put a harness in the store'
complete $first -a rollback -d 'Go back to the previous version of a harness'
complete $first -a setup -d 'Make this host ready for a team'
complete $first -a backup -d 'Save the config, members, keys and ledger'
complete $first -a restore -d 'Bring them back on a fresh host'
complete $first -a prune -d 'Delete versions that are no longer needed'
complete $first -a list -d 'Show the harnesses'
complete $first -a provision -d 'Set up the binary and the wrapper in homes'
complete $first -a verify -d 'Prove that homes are right'
complete $first -a check -d 'Validate the policy, the profiles and the installation'
complete $first -a usage -d 'Show what went through the broker'
complete $first -a budget -d 'Show or set the budgets of the broker'
complete $first -a traffic -d 'Show what runs asked the broker for'
complete $first -a key -d 'Manage the own keys of members'
complete $first -a help -d 'Show the options of a command'
complete -c usher -n '__usher_at "" 0' -l version -d 'Show the version'
complete -c usher -n '__usher_at ".*" 0' -s h -l help -d 'Show help'

# Whatever follows the harness is the harness's own, so usher's options end there.
set -l launch -c usher -n '__usher_at "run|job|stage" 0'
set -l folders -xa '(__fish_complete_directories (commandline -ct))'
complete $launch -a '(__usher_harnesses)' -d Harness
complete $launch -s u -l user -xa '(__fish_complete_users)' -d 'Run as this member'
complete $launch -s C -l cwd $folders -d 'Start in this folder'
complete $launch -s e -l env -xa '(set --names --export)' -d 'Pass a variable'
complete $launch -l env-file -rF -d 'Pass the variables in a file'
complete $launch -l give -rF -d 'Give the run a private copy of a file'
complete $launch -l pass-fd -x -d 'Give the harness this descriptor'
complete $launch -l exec -d 'Replace this process'
complete $launch -l guard -d 'Stay, and end the whole tree afterwards'
complete $launch -l timeout -x -d 'End the run after this long'
complete $launch -l grace -x -d 'Wait this long between TERM and KILL'
complete $launch -l lifeline -x -d 'End the run when this descriptor closes'
complete $launch -l keep-background -d 'Leave background processes after a normal exit'
complete $launch -l log -rF -d 'Send the output to a file'
complete $launch -l status-fd -x -d 'Write events to this descriptor'
complete $launch -l id -x -d 'Name the request in the audit record'
complete $launch -l broker -x -d 'Reach the model through this upstream of the broker'
complete $launch -l redact -d 'Hide secrets in the output and the log'
complete $launch -l no-push -d 'Stop an accidental git push'
complete $launch -l confine -d 'Allow writes only in the working folders'
complete $launch -l writable $folders -d 'Allow writes here too'
complete $launch -s n -l dry-run -d 'Print the plan and change nothing'
complete $launch -l json -d 'Print JSON'
complete -c usher -n '__usher_at run 0' -l staged -rF -d 'Run what usher stage wrote'
complete -c usher -n '__usher_at run 0' -l detach -d 'Return, and let the run go on'
complete -c usher -n '__usher_at run 0' -l tty -d 'Give a detached run a terminal'
complete -c usher -n '__usher_at job 0' -l test -xa auto -d 'Run these tests afterwards'
complete -c usher -n '__usher_at stage 0' -l dir $folders -d 'Write the file here'
complete -c usher -n '__usher_at stage 0' -l wait -x -d 'Wait this long for the harness to start'
complete -c usher -n '__usher_at "run|job|stage" "[1-9].*"' -F

set -l operation -c usher -n '__usher_at "files|connect" ".*"'
set -l files -c usher -n '__usher_at files ".*"'
complete -c usher -n '__usher_at files 0' -a 'list stat read write mkdir rename remove watch'
complete -c usher -n '__usher_at files "[1-9].*"' -F
complete $operation -s u -l user -xa '(__fish_complete_users)' -d 'Work as this member'
complete $files -l root $folders -d 'Let no path lead out of this folder'
complete $files -s C -l cwd $folders -d 'Start paths at this folder'
complete $files -l escaped -d 'Take escapes in paths'
complete $files -l json -d 'Print JSON'
complete $files -l depth -x -d 'Go this many folders deep'
complete $files -l follow -d 'Show what a link leads to'
complete $files -l start -x -d 'Skip this many bytes'
complete $files -l length -x -d 'Stop after this many bytes'
complete $files -l end-mark -x -d 'The input ends in this text'
complete $files -l no-overwrite -d 'Fail if the name is taken'
complete $files -l recursive -d 'Make or remove a whole tree'
complete $operation -l timeout -x -d 'Stop after this long'
complete $operation -l grace -x -d 'Wait this long between TERM and KILL'
complete $operation -l lifeline -x -d 'Stop when this descriptor closes'
complete $operation -l status-fd -x -d 'Write events to this descriptor'
complete $operation -l id -x -d 'Name the request in the audit record'

set -l attach -c usher -n '__usher_at attach ".*"'
complete $attach -l id -x -d 'The run with this request id'
complete $attach -l from -x -d 'Skip this many bytes of stdout'
complete $attach -l close-stdin -d 'Pass the end of the input on'
complete $attach -l keep -d 'Keep the run after its end has been read'
complete $attach -l status-fd -x -d 'Write events to this descriptor'

set -l runs -c usher -n '__usher_at "ps|stop" ".*"'
complete $runs -s u -l user -xa '(__fish_complete_users)' -d 'This member, or %group'
complete $runs -l id -x -d 'The runs with this request id'
complete $runs -l json -d 'Print JSON'
complete -c usher -n '__usher_at stop 0' -l all -d 'Every run that you can stop'
complete -c usher -n '__usher_at stop ".*"' -l attached -d 'Spare the runs that were started detached'
complete -c usher -n '__usher_at stop ".*"' -l forget -d 'Keep nothing of a detached run'
complete -c usher -n '__usher_at stop ".*"' -l grace -x -d 'Wait this long between TERM and KILL'

set -l enter -c usher -n '__usher_at enter 0'
complete $enter -a '(__fish_complete_users)'
complete $enter -l setup -d 'Create the account and its home'
complete $enter -s C -l cwd $folders -d 'Enter this folder after the switch'
complete $enter -l chown $folders -d 'Hand this folder to the account'
complete $enter -l keep-groups -d 'Keep the groups that the container was given'
complete $enter -l group-add -xa '(__fish_complete_groups)' -d 'Add this group too'
complete $enter -l init -d 'Stay as PID 1'
complete $enter -l signal-group -d 'Stay as PID 1, and signal the whole process group'
complete $enter -l no-new-privs -d 'Let nothing gain privileges again'
complete $enter -s v -l version -d 'Show the version'
complete -c usher -n '__usher_at enter 1' -a '(__fish_complete_command)'
complete -c usher -n '__usher_at enter "[2-9]|..+"' -F

complete -c usher -n '__usher_at "install|rollback" 0' -a '(__usher_harnesses)' -d Harness
complete -c usher -n '__usher_at install 1' -F
complete -c usher -n '__usher_at install ".*"' -l entry -rF -d 'The program in a tree'
complete -c usher -n '__usher_at install ".*"' -l sha256 -x -d 'Refuse any other digest'
complete -c usher -n '__usher_at install ".*"' -l force -d 'Install without testing that it starts'

set -l homes -c usher -n '__usher_at "provision|verify" ".*"'
complete $homes -a '(__usher_harnesses)' -d Harness
complete $homes -s u -l user -xa '(__fish_complete_users)' -d 'This member, or %group'
complete $homes -l all -d 'Every member in the policy'
complete -c usher -n '__usher_at provision ".*"' -l force -d "Move a member's own file aside"
complete -c usher -n '__usher_at provision ".*"' -l remove -d 'Delete what usher made'

complete -c usher -n '__usher_at member 0' -a 'add secrets suspend resume erase list'
complete -c usher -n '__usher_at member "[1-9].*"' -a '(__fish_complete_users)'
complete -c usher -n '__usher_at project 0' -a 'add grant revoke repair erase list'
complete -c usher -n '__usher_at project 1' -a '(__fish_complete_groups)'
complete -c usher -n '__usher_at project "[2-9]|..+"' -a '(__fish_complete_users)'
complete -c usher -n '__usher_at member ".*"' -l part -x -d 'The part of the secrets'
complete -c usher -n '__usher_at member ".*"' -l clear -d 'Remove secrets'
complete -c usher -n '__usher_at project ".*"' -l keep-runs -d 'Leave the runs that keep access'
complete -c usher -n '__usher_at "member|project" ".*"' -l json -d 'Print JSON'

set -l setup -c usher -n '__usher_at setup 0'
complete $setup -l backend -xa '(__fish_complete_users)' -d 'The account that will call usher'
complete $setup -l key-file -rF -d 'Read the API key from this file'
complete $setup -l no-key -d 'Go without a key for the team'
complete $setup -l dry-run -d 'Only show what would be done'
complete -c usher -n '__usher_at "backup|restore" 0' -F

set -l check -c usher -n '__usher_at check 0'
complete $check -l policy -rF -d 'Check this file instead'
complete $check -s u -l user -xa '(__fish_complete_users)' -d 'Also start each harness as this member'
complete $check -l timeout -x -d 'How long each harness may take'
complete -c usher -n '__usher_at "provision|verify|list|check" ".*"' -l json -d 'Print JSON'

set -l broker -c usher -n '__usher_at "usage|budget|traffic|key" ".*"'
complete $broker -s u -l user -xa '(__fish_complete_users)' -d 'This member'
complete $broker -l json -d 'Print JSON'
complete -c usher -n '__usher_at budget ".*"' -l credit -x -d 'Give spending back'
complete -c usher -n '__usher_at "usage|traffic" 0' -l id -x -d 'Only the runs with this id'
complete -c usher -n '__usher_at "usage|traffic" 0' -l since -x -d 'Only from this time on'
complete -c usher -n '__usher_at traffic 0' -l until -x -d 'Only before this time'
complete -c usher -n '__usher_at traffic 0' -l refused -d 'Only what was refused'
complete -c usher -n '__usher_at key 0' -a 'set unset list'
complete -c usher -n '__usher_at usage 0' -l by -xa 'member model day run' -d 'A line for each'
