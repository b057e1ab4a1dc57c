# Runs a script with stand-ins for Vivado's commands: tclsh vivado.tcl SCRIPT [SLACK]
# Each command is printed, as its words between tabs. An object stands for itself by its name.

lassign [concat $argv 0.5] script slack

proc unknown {command args} {
  puts [join [list $command {*}$args] \t]
  switch -glob $command {
    create_project {
      lassign $args force ::project ::folder
      file mkdir $::folder
    }
    add_files {
      foreach path [lindex $args end] {
        if {![file isfile $path]} { error "there is no file $path" }
      }
    }
    launch_runs {
      set handoff [file join $::folder $::project.gen sources_1 bd system hw_handoff]
      file mkdir $handoff
      close [open [file join $handoff system.hwh] w]
      close [open [file join $::folder system_wrapper.bit] w]
    }
    get_property {
      set known [list PROGRESS 100% STATS.WNS $::slack STATS.WHS 0.1 DIRECTORY $::folder]
      return [dict get $known [lindex $args 0]]
    }
    get_* - create_bd_port { return [lindex $args end] }
  }
  return $command
}

source $script
