// Each command takes its own name as argv[0] and gives the exit status.
#pragma once

int command_provision(int argc, char **argv);
int command_verify(int argc, char **argv);
int command_install(int argc, char **argv);
int command_rollback(int argc, char **argv);
int command_prune(int argc, char **argv);
int command_list(int argc, char **argv);
int command_ps(int argc, char **argv);
int command_stop(int argc, char **argv);
int command_usage(int argc, char **argv);
int command_budget(int argc, char **argv);
int command_traffic(int argc, char **argv);
int command_key(int argc, char **argv);
int command_check(int argc, char **argv);
int command_member(int argc, char **argv);
int command_project(int argc, char **argv);
int command_setup(int argc, char **argv); // backup and restore too
