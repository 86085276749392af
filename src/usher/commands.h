// Each command takes its own name as argv[0] and gives the exit status.
#pragma once

int command_run(int argc, char **argv);
int command_attach(int argc, char **argv);
int command_job(int argc, char **argv);
int command_stage(int argc, char **argv);
int command_files(int argc, char **argv);
int command_connect(int argc, char **argv);
