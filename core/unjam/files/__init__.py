"""Users' files: frames, recordings and link files in, results out.

A format is one module and one line in a table: `formats.ARRAY_FORMATS`, `results.RESULT_FORMATS`
or `recordings.RECORDING_FORMATS`. Each imports its library when it is used, so that
`import unjam` stays quick.
"""
