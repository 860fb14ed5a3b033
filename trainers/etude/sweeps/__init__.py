"""Many runs. A combination is one value for each swept setting; a trial is its run with one seed."""
