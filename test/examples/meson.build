# The examples are tested as whole programs.
