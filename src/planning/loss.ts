/** Something that a plan deletes, strands or takes out of service. */
export interface Loss {
  kind: 'pod' | 'volume' | 'emptyDir' | 'object' | 'api';
  /** Null for an add-on's object. */
  host: string | null;
  name: string;
  /** What happens to it, as the end of a sentence that starts with its name. */
  fate: string;
}
